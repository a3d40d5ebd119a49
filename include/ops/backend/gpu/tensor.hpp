// A tensor as kernels see it. Its layout is in its strides, so one kernel serves several.
#pragma once

#include <cstdint>
#include <type_traits>

#include <ops/backend/gpu/alignment.hpp>
#include <ops/backend/gpu/element.hpp>
#include <ops/detail/core/tensor.hpp>

namespace opkiln::detail::OPKILN_GPU {

struct place {
  index_t n;
  index_t c;
  index_t y;
  index_t x;
};

// Which way the four elements of a quad lie. Along channels they never leave their block.
enum class along : std::uint8_t { channels, pixels };

// Channels are adjacent in memory.
inline bool is_interleaved(const tensor& viewed) {
  return viewed.channels_last ? viewed.size.c > 1 : viewed.block() > 1;
}

// How many channels, up to `most`, are adjacent and aligned wherever they start at a multiple of
// it.
inline index_t aligned_channels(const tensor& viewed, index_t most) {
  const strides& step = viewed.step;
  return common_power_of_two({most, phase_of(viewed.data, viewed.bits / 8), viewed.channel_run(),
                              step.batch, viewed.channels_last ? 0 : step.plane,
                              viewed.size.h > 1 ? step.row : 0, step.pixel});
}

// The same for the pixels of a row.
inline index_t aligned_pixels(const tensor& viewed, index_t most) {
  const strides& step = viewed.step;
  if (step.pixel != 1) return 1;
  return common_power_of_two({most, phase_of(viewed.data, viewed.bits / 8), viewed.size.w,
                              step.batch, viewed.size.c > 1 ? step.plane : 0, step.row});
}

template <class Element>
struct device_tensor {
  Element* data = nullptr;
  strides step{};
  int block_shift = 0;

  device_tensor() = default;
  device_tensor(const tensor& viewed)
      : data(reinterpret_cast<Element*>(viewed.data)),
        step(viewed.step),
        block_shift(viewed.block_shift) {}

  [[nodiscard]] OPKILN_DEVICE index_t channel_offset(index_t c) const {
    return ((c >> block_shift) * step.plane) + (c & ((1 << block_shift) - 1));
  }
  [[nodiscard]] OPKILN_DEVICE index_t pixel_offset(index_t n, index_t y, index_t x) const {
    return (n * step.batch) + (y * step.row) + (x * step.pixel);
  }
  [[nodiscard]] OPKILN_DEVICE index_t offset(const place& at) const {
    return pixel_offset(at.n, at.y, at.x) + channel_offset(at.c);
  }
  [[nodiscard]] OPKILN_DEVICE index_t step_along(along way) const {
    return way == along::pixels ? step.pixel : block_shift == 0 ? step.plane : 1;
  }

  [[nodiscard]] OPKILN_DEVICE quad<std::remove_const_t<Element>> load(const place& at, along way,
                                                                      int count) const {
    return load_some<std::remove_const_t<Element>>(data + offset(at), step_along(way), count);
  }
  OPKILN_DEVICE void store(const place& at, along way, int count, const quad<Element>& four) const {
    store_some(data + offset(at), step_along(way), count, four);
  }
};

OPKILN_DEVICE bool is_inside(index_t i, index_t extent) {
  return static_cast<std::uint64_t>(i) < static_cast<std::uint64_t>(extent);
}

}  // namespace opkiln::detail::OPKILN_GPU
