// The CPU backend of the normalisations.
#pragma once

#include <ops/backend/cpu/array/pack.hpp>
#include <ops/backend/cpu/long_sum.hpp>
#include <ops/normalization.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/array/normalization.inc>
#include <ops/backend/cpu/isa/for_each.inc>
