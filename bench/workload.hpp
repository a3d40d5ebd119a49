// What is timed: the rows of a workload list, each in one dtype and direction.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ops/filter.hpp>
#include <ops/layout.hpp>

namespace ops = opkiln;

namespace bench {

using ops::index_t;

enum class operation : std::uint8_t {
  depthwise,
  depthwise_backward_data,
  depthwise_backward_filter,
  conv1x1,
  local,
  rotate,
  relayout,
};

struct workload {
  std::string id;
  std::string suite;
  operation op = operation::depthwise;
  std::string dtype;  // As in the list. On a convolution, i8 means quantized.
  ops::shape input{};
  index_t outputs = 0;
  index_t window = 1;
  index_t stride = 1;
  index_t pad = 0;
  index_t dilation = 1;
  ops::layout layout{};  // Of a rotation, or the side of a relayout that is not NCHW.
  bool to_nchw = false;  // A relayout's direction.

  [[nodiscard]] bool is_convolution() const { return op < operation::rotate; }
  [[nodiscard]] bool is_depthwise() const { return op < operation::conv1x1; }
  [[nodiscard]] bool is_quantized() const { return is_convolution() && dtype == "i8"; }
  [[nodiscard]] index_t element_bytes() const;
  // Of the forward operator.
  [[nodiscard]] ops::shape output() const;
  [[nodiscard]] ops::filter_shape filter() const;
  // Without those on padding.
  [[nodiscard]] double multiplications() const;
  // The group whose mean is judged.
  [[nodiscard]] std::string family() const;
  [[nodiscard]] std::string direction() const;
};

inline index_t count_of(const ops::shape& size) { return size.n * size.c * size.h * size.w; }

// Leaves out the suite "gpu". Throws an error that names the line at fault.
std::vector<workload> read_workloads(const std::string& path);

}  // namespace bench
