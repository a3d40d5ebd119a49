// The CPU backend of every operator.
#pragma once

#include <ops/backend/cpu/simd.hpp>
