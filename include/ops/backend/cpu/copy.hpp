// The CPU backend of copy.
#pragma once

#include <ops/backend/cpu/array/matrix.hpp>
#include <ops/copy.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/array/copy.inc>
#include <ops/backend/cpu/isa/for_each.inc>
