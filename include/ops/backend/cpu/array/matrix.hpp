// Moving matrices between any strides and rows without gaps.
#pragma once

#include <ops/backend/cpu/array/pack.hpp>
#include <ops/detail/array/kernel.hpp>
#include <ops/detail/array/matrices.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/array/matrix.inc>
#include <ops/backend/cpu/isa/for_each.inc>
