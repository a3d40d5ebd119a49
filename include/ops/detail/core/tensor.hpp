// A view after validation: the form in which every backend sees activations.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <ops/detail/base/bits.hpp>
#include <ops/detail/core/integer.hpp>
#include <ops/status.hpp>
#include <ops/view.hpp>

namespace opkiln::detail {

struct byte_range {
  const void* first = nullptr;
  index_t bytes = 0;

  OPKILN_BY_FLAGS [[nodiscard]] bool intersects(const byte_range& other) const {
    const auto mine = reinterpret_cast<std::uintptr_t>(first);
    const auto theirs = reinterpret_cast<std::uintptr_t>(other.first);
    if (bytes == 0 || other.bytes == 0) return false;
    return mine <= theirs ? theirs - mine < static_cast<std::uintptr_t>(bytes)
                          : mine - theirs < static_cast<std::uintptr_t>(other.bytes);
  }
};

struct tensor {
  struct axis {
    index_t extent;
    index_t step;
  };

  std::byte* data = nullptr;  // Null when absent or empty. Inputs are never written through it.
  shape size{};
  strides step{};     // An axis of extent 1 has the step of a tensor without gaps, or 0.
  index_t bytes = 0;  // From the first byte to the last.
  int block_shift = 0;
  int bits = 0;
  bool channels_last = false;

  OPKILN_BY_FLAGS [[nodiscard]] constexpr bool is_present() const { return bits != 0; }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t block() const {
    return index_t{1} << block_shift;
  }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t planes() const {
    return (size.c + block() - 1) >> block_shift;
  }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t padded_channels() const {
    return planes() << block_shift;
  }
  // Channels that are adjacent in memory at each pixel.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t channel_run() const {
    return channels_last ? size.c : block();
  }
  OPKILN_BY_FLAGS [[nodiscard]] byte_range range() const { return {data, bytes}; }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::array<axis, 4> axes() const {
    return {
        {{size.n, step.batch}, {planes(), step.plane}, {size.h, step.row}, {size.w, step.pixel}}};
  }

  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t channel_offset(index_t c) const {
    return ((c >> block_shift) * step.plane) + (c & (block() - 1));
  }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t offset(index_t n, index_t c, index_t y,
                                                         index_t x) const {
    return (n * step.batch) + channel_offset(c) + (y * step.row) + (x * step.pixel);
  }
  template <class Element>
  OPKILN_BY_FLAGS [[nodiscard]] Element* at(index_t n, index_t c, index_t y, index_t x) const {
    return reinterpret_cast<Element*>(data) + offset(n, c, y, x);
  }

  // True when each row continues where the one above ends, or there is no tensor.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr bool rows_adjoin() const {
    return step.row == size.w * step.pixel;
  }
  // Treats each image as one long row. Needs rows_adjoin().
  OPKILN_BY_FLAGS constexpr void join_rows() {
    size.w *= size.h;
    step.row = size.w * step.pixel;
    size.h = 1;
  }

  // An unused stride may hold anything; kernels should neither overflow on it nor take it for a
  // gap.
  OPKILN_BY_FLAGS constexpr void settle_unused_steps() {
    if (size.w == 1) step.pixel = channel_run();
    if (size.h == 1) step.row = size.w * step.pixel;
    if (planes() == 1) step.plane = channels_last ? 1 : 0;
    if (size.n == 1) step.batch = 0;
  }
};

// One without gaps, and as yet without data.
OPKILN_BY_FLAGS constexpr tensor dense_tensor(const shape& size, dtype type, layout order) {
  tensor dense{
      .size = size,
      .step = order.dense_strides(size, type.bits()),
      .bytes = static_cast<index_t>(order.dense_elements(size, type.bits())) * type.bits() / 8,
      .block_shift = trailing_zeros(static_cast<std::uint32_t>(order.block())),
      .bits = type.bits(),
      .channels_last = order.is_channels_last()};
  dense.settle_unused_steps();
  return dense;
}

}  // namespace opkiln::detail
