// Products of plain matrices, on the tiles of conv1x1.
#pragma once

#include <ops/backend/cpu/array/matrix.hpp>
#include <ops/backend/cpu/conv1x1.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/array/product.inc>
#include <ops/backend/cpu/isa/for_each.inc>
