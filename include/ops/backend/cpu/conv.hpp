// What the CPU convolutions share: products, staging and the epilogue.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ops/backend/cpu/activation.hpp>
#include <ops/backend/cpu/conv/panels.hpp>
#include <ops/backend/cpu/conv/table.hpp>
#include <ops/backend/cpu/long_sum.hpp>
#include <ops/backend/cpu/move.hpp>
#include <ops/detail/conv/spec.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/conv/all.inc>
#include <ops/backend/cpu/isa/for_each.inc>
