// The CPU backend of map.
#pragma once

#include <ops/backend/cpu/array/map_job.hpp>
#include <ops/map.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/array/map.inc>
#include <ops/backend/cpu/isa/for_each.inc>
