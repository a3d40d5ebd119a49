// The CPU backend of `epilogue`.
#pragma once

#include <ops/backend/cpu/array/pack.hpp>
#include <ops/epilogue.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/epilogue.inc>
#include <ops/backend/cpu/isa/for_each.inc>
