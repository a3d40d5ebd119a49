// The CPU backend of rotate.
#pragma once

#include <ops/backend/cpu/move.hpp>
#include <ops/rotate.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/rotate/all.inc>
#include <ops/backend/cpu/isa/for_each.inc>
