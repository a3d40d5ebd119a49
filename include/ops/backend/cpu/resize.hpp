// The CPU backend of resize.
#pragma once

#include <ops/backend/cpu/array/pack.hpp>
#include <ops/resize.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/array/resize.inc>
#include <ops/backend/cpu/isa/for_each.inc>
