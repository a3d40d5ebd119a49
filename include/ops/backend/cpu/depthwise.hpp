// The CPU backend of depthwise and its gradients.
#pragma once

#include <ops/backend/cpu/conv.hpp>
#include <ops/backend/cpu/depthwise/axis.hpp>
#include <ops/backend/cpu/depthwise/packing.hpp>
#include <ops/backend/cpu/mcu/depthwise.hpp>
#include <ops/depthwise.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/depthwise/all.inc>
#include <ops/backend/cpu/isa/for_each.inc>
