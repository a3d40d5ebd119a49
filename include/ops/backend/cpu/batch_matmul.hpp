// The CPU backend of batch_matmul.
#pragma once

#include <ops/backend/cpu/array/product.hpp>
#include <ops/batch_matmul.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/array/batch_matmul.inc>
#include <ops/backend/cpu/isa/for_each.inc>
