// The CPU backend of conv2d and the fully connected layer, on the tiles of conv1x1.
#pragma once

#include <ops/backend/cpu/conv1x1.hpp>
#include <ops/backend/cpu/conv2d/packing.hpp>
#include <ops/conv2d.hpp>
#include <ops/fully_connected.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/conv2d/all.inc>
#include <ops/backend/cpu/isa/for_each.inc>
