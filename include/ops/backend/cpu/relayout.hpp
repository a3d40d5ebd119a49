// The CPU backend of relayout.
#pragma once

#include <ops/backend/cpu/move.hpp>
#include <ops/detail/core/nibble.hpp>
#include <ops/relayout.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/relayout/all.inc>
#include <ops/backend/cpu/isa/for_each.inc>
