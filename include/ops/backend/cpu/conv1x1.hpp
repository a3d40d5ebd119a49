// The CPU backend of conv1x1 and its gradients.
#pragma once

#include <ops/backend/cpu/conv.hpp>
#include <ops/backend/cpu/conv1x1/packing.hpp>
#include <ops/backend/cpu/conv1x1/sampling.hpp>
#include <ops/backend/cpu/mcu/conv1x1.hpp>
#include <ops/conv1x1.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/conv1x1/all.inc>
#include <ops/backend/cpu/isa/for_each.inc>
