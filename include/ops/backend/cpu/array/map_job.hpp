// The loop of map and of the elementwise operators.
#pragma once

#include <ops/backend/cpu/array/pack.hpp>
#include <ops/detail/array/kernel.hpp>
#include <ops/detail/array/walk.hpp>
#include <ops/functions/conversions.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/array/map_job.inc>
#include <ops/backend/cpu/isa/for_each.inc>
