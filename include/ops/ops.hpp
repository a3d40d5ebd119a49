// All of opkiln. Only the kernels that a program names are compiled.
#pragma once

#include <ops/attention.hpp>
#include <ops/backend/cpu.hpp>
#include <ops/backend/reference.hpp>
#include <ops/batch_matmul.hpp>
#include <ops/bias.hpp>
#include <ops/constant_plan.hpp>
#include <ops/conv1x1.hpp>
#include <ops/conv2d.hpp>
#include <ops/conv_transpose.hpp>
#include <ops/convert_filter.hpp>
#include <ops/copy.hpp>
#include <ops/depthwise.hpp>
#include <ops/elementwise.hpp>
#include <ops/epilogue.hpp>
#include <ops/fully_connected.hpp>
#include <ops/fused.hpp>
#include <ops/gather.hpp>
#include <ops/kernel_set.hpp>
#include <ops/local.hpp>
#include <ops/map.hpp>
#include <ops/matmul.hpp>
#include <ops/megdnn.hpp>
#include <ops/message.hpp>
#include <ops/normalization.hpp>
#include <ops/pool.hpp>
#include <ops/precompiled.hpp>
#include <ops/preprocess.hpp>
#include <ops/reduce.hpp>
#include <ops/relayout.hpp>
#include <ops/resize.hpp>
#include <ops/rotate.hpp>
#include <ops/softmax.hpp>

#ifdef _OPENMP
#include <ops/openmp.hpp>
#endif
