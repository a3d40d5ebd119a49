// The CPU backend of pooling.
#pragma once

#include <limits>
#include <ops/backend/cpu/long_sum.hpp>
#include <ops/backend/cpu/move.hpp>
#include <ops/pool.hpp>
#include <type_traits>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/pool/all.inc>
#include <ops/backend/cpu/isa/for_each.inc>
