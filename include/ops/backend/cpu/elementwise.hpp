// The CPU backend of the elementwise operators.
#pragma once

#include <ops/backend/cpu/activation.hpp>
#include <ops/backend/cpu/array/map_job.hpp>
#include <ops/backend/cpu/move.hpp>
#include <ops/elementwise.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/elementwise.inc>
#include <ops/backend/cpu/isa/for_each.inc>
