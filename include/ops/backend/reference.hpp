// The reference backend of every operator.
#pragma once

#include <ops/backend/reference/convolution.hpp>
