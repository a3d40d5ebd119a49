// The CPU backend of gather.
#pragma once

#include <ops/backend/cpu/array/pack.hpp>
#include <ops/gather.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/array/gather.inc>
#include <ops/backend/cpu/isa/for_each.inc>
