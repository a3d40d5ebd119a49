// The CPU backend of reduce.
#pragma once

#include <ops/backend/cpu/array/pack.hpp>
#include <ops/backend/cpu/long_sum.hpp>
#include <ops/reduce.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/array/reduce.inc>
#include <ops/backend/cpu/isa/for_each.inc>
