// The CPU backend of the fused convolutions: those of their stages, in strips.
#pragma once

#include <ops/backend/cpu/conv1x1.hpp>
#include <ops/backend/cpu/depthwise.hpp>
#include <ops/fused.hpp>
