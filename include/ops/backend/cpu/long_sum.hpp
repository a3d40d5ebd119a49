// Float sums whose error does not grow with their length.
#pragma once

#include <cstddef>
#include <cstring>

#include <ops/backend/cpu/simd.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/long_sum.inc>
#include <ops/backend/cpu/isa/for_each.inc>
