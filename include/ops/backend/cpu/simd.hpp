// The SIMD vocabulary in which every CPU kernel is written: the primitives of isa/, and what
// simd.inc and shuffle.inc build from them.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <numbers>
#include <type_traits>
#include <utility>

#include <ops/backend/cpu/target.hpp>
#include <ops/detail/core/integer.hpp>
#include <ops/dtype.hpp>
#include <ops/half.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/simd.inc>
#include <ops/backend/cpu/isa/for_each.inc>
#define OPKILN_KERNEL_FILE <ops/backend/cpu/shuffle.inc>
#include <ops/backend/cpu/isa/for_each.inc>
