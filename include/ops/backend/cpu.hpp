// The CPU backend of every operator.
#pragma once

#include <ops/backend/cpu/attention.hpp>
#include <ops/backend/cpu/batch_matmul.hpp>
#include <ops/backend/cpu/bias.hpp>
#include <ops/backend/cpu/conv1x1.hpp>
#include <ops/backend/cpu/conv2d.hpp>
#include <ops/backend/cpu/conv_transpose.hpp>
#include <ops/backend/cpu/copy.hpp>
#include <ops/backend/cpu/depthwise.hpp>
#include <ops/backend/cpu/elementwise.hpp>
#include <ops/backend/cpu/epilogue.hpp>
#include <ops/backend/cpu/fully_connected.hpp>
#include <ops/backend/cpu/fused.hpp>
#include <ops/backend/cpu/gather.hpp>
#include <ops/backend/cpu/instruction_sets.hpp>
#include <ops/backend/cpu/local.hpp>
#include <ops/backend/cpu/map.hpp>
#include <ops/backend/cpu/normalization.hpp>
#include <ops/backend/cpu/pool.hpp>
#include <ops/backend/cpu/preprocess.hpp>
#include <ops/backend/cpu/reduce.hpp>
#include <ops/backend/cpu/relayout.hpp>
#include <ops/backend/cpu/resize.hpp>
#include <ops/backend/cpu/rotate.hpp>
#include <ops/backend/cpu/softmax.hpp>
