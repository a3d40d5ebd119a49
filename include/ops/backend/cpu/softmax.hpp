// The CPU backend of softmax.
#pragma once

#include <limits>
#include <ops/backend/cpu/long_sum.hpp>
#include <ops/softmax.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/softmax.inc>
#include <ops/backend/cpu/isa/for_each.inc>
