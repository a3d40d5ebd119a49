// The activations on the CPU, which convolutions and elementwise operators share.
#pragma once

#include <ops/activation.hpp>
#include <ops/backend/cpu/simd.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/activation.inc>
#include <ops/backend/cpu/isa/for_each.inc>
