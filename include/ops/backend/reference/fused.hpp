// The fused convolutions as their stages in turn, on one strip that is the whole image.
#pragma once

#include <ops/backend/reference/convolution.hpp>
#include <ops/fused.hpp>
