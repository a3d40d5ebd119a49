// The CPU backend of the fully connected layer.
#pragma once

#include <ops/backend/cpu/conv2d.hpp>
