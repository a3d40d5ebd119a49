// The reference backend of every operator.
#pragma once

#include <ops/backend/reference/attention.hpp>
#include <ops/backend/reference/batch_matmul.hpp>
#include <ops/backend/reference/bias.hpp>
#include <ops/backend/reference/convolution.hpp>
#include <ops/backend/reference/copy.hpp>
#include <ops/backend/reference/elementwise.hpp>
#include <ops/backend/reference/fused.hpp>
#include <ops/backend/reference/gather.hpp>
#include <ops/backend/reference/map.hpp>
#include <ops/backend/reference/normalization.hpp>
#include <ops/backend/reference/pool.hpp>
#include <ops/backend/reference/preprocess.hpp>
#include <ops/backend/reference/reduce.hpp>
#include <ops/backend/reference/relayout.hpp>
#include <ops/backend/reference/resize.hpp>
#include <ops/backend/reference/rotate.hpp>
#include <ops/backend/reference/softmax.hpp>
