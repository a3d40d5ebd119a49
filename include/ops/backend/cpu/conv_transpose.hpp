// The CPU backend of conv_transpose, on the tiles of conv2d.
#pragma once

#include <ops/backend/cpu/conv2d.hpp>
#include <ops/backend/cpu/conv_transpose/packing.hpp>
#include <ops/conv_transpose.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/conv_transpose/job.inc>
#include <ops/backend/cpu/isa/for_each.inc>
