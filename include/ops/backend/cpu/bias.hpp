// The CPU backend of the bias gradient.
#pragma once

#include <ops/backend/cpu/conv.hpp>
#include <ops/bias.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/bias.inc>
#include <ops/backend/cpu/isa/for_each.inc>
