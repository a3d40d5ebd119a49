// The reference backend of every operator.
#pragma once

#include <ops/backend/reference/bias.hpp>
#include <ops/backend/reference/convolution.hpp>
#include <ops/backend/reference/elementwise.hpp>
#include <ops/backend/reference/fused.hpp>
#include <ops/backend/reference/pool.hpp>
#include <ops/backend/reference/relayout.hpp>
#include <ops/backend/reference/rotate.hpp>
#include <ops/backend/reference/softmax.hpp>
