// The CPU backend of attention.
#pragma once

#include <ops/attention.hpp>
#include <ops/backend/cpu/array/product.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/array/attention.inc>
#include <ops/backend/cpu/isa/for_each.inc>
