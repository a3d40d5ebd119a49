// Packs of lanes: the values that functions take on the CPU.
#pragma once

#include <ops/backend/cpu/move.hpp>
#include <ops/expression.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/array/pack.inc>
#include <ops/backend/cpu/isa/for_each.inc>
