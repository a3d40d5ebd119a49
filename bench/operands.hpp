// A workload's random data, which every candidate gets, and the check of what a candidate computed.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "workload.hpp"

namespace bench {

// Tensors are in NCHW order, with 8-bit codes as whole numbers. Every value fits the dtype exactly.
struct operands {
  explicit operands(const workload& timed);

  const workload& work;
  std::vector<float> input;
  std::vector<float> output_gradient;
  std::vector<float> filter;  // oihw, or the local layer's order.
  std::vector<float> bias;    // Quantized, it counts units of the sum.
  std::vector<float> scales;  // Per channel, from a sum to an output code.

  // Inputs 128 higher, and a bias that makes up for it.
  [[nodiscard]] operands made_unsigned() const;
  // The shape of what is computed. A filter gradient's is (outputs, 1, h, w).
  [[nodiscard]] ops::shape result() const;
  // One element of that, by its definition.
  [[nodiscard]] double expected(const ops::shape& at) const;
};

enum class accuracy : std::uint8_t {
  right,
  // Quantized results that are off by more than rounding, but follow the right ones. Without VNNI,
  // oneDNN drops a bit of each weight or lets sums saturate.
  inexact,
  wrong,
};

// Compares a sample that includes the corners.
accuracy judge(const operands& given, const std::vector<float>& result);

inline std::size_t index_of(const ops::shape& size, const ops::shape& at) {
  return static_cast<std::size_t>((((((at.n * size.c) + at.c) * size.h) + at.h) * size.w) + at.w);
}

template <class Visit>
void for_each_index(const ops::shape& size, const Visit& visit) {
  for (ops::shape at; at.n < size.n; ++at.n) {
    for (at.c = 0; at.c < size.c; ++at.c) {
      for (at.h = 0; at.h < size.h; ++at.h) {
        for (at.w = 0; at.w < size.w; ++at.w) visit(at);
      }
    }
  }
}

// Zeroed and aligned to a page, for every candidate alike.
std::shared_ptr<std::byte> allocate(std::size_t bytes);

}  // namespace bench
