// Relayout with a thread for each element of the result: for gaps between pixels, and 4-bit codes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include <ops/backend/gpu/divider.hpp>
#include <ops/backend/gpu/launch.hpp>
#include <ops/backend/gpu/move/convert.hpp>
#include <ops/backend/gpu/tensor.hpp>

namespace opkiln::detail::OPKILN_GPU {

// A tensor's elements in the order of their addresses.
class memory_order {
 public:
  explicit memory_order(const tensor& viewed) : block_(viewed.block()) {
    const auto axes = viewed.axes();
    std::array<int, 4> order{0, 1, 2, 3};
    std::ranges::sort(order, [&](int a, int b) { return axes[a].step < axes[b].step; });
    for (int i = 0; i < 4; ++i) {
      const tensor::axis& own = axes[order[i]];
      axes_[i] = {own.extent, greater(own.step, 1), order[i]};
    }
  }

  [[nodiscard]] OPKILN_DEVICE place place_of(index_t item) const {
    place at{0, block_.take(item), 0, 0};
    OPKILN_UNROLL
    for (const axis& each : axes_) advance(at, each, each.extent.take(item));
    return at;
  }

  // False if no element has this offset. Each stride passes all that the smaller ones span.
  OPKILN_DEVICE bool find(index_t offset, place& at) const {
    at = {};
    OPKILN_UNROLL
    for (int i = 3; i >= 0; --i) {
      if (axes_[i].extent.size() == 1) continue;
      const index_t rest = axes_[i].step.take(offset);
      if (offset >= axes_[i].extent.size()) return false;
      advance(at, axes_[i], offset);
      offset = rest;
    }
    at.c += offset;
    return offset < block_.size();
  }

 private:
  struct axis {
    divider extent;
    divider step;
    int name;  // Its index in `tensor::axes`.
  };

  OPKILN_DEVICE void advance(place& at, const axis& which, index_t steps) const {
    at.n += which.name == 0 ? steps : 0;
    at.c += which.name == 1 ? steps * block_.size() : 0;
    at.y += which.name == 2 ? steps : 0;
    at.x += which.name == 3 ? steps : 0;
  }

  divider block_;
  axis axes_[4]{};
};

template <class Convert, bool Nibbles>
struct relayout_elements {
  using dst_element = typename Convert::dst;

  device_tensor<const typename Convert::src> src;
  device_tensor<dst_element> dst;
  memory_order order;
  by_channel<index_t> sources;
  index_t channels;
  Convert convert;

  [[nodiscard]] OPKILN_DEVICE dst_element element_at(const place& at) const {
    // Padding lanes convert the last channel in vain. With an early return, hipcc copies the whole
    // job.
    const index_t c = lesser(at.c, channels - 1);
    const index_t offset = src.offset({at.n, sources.at_or(c, c), at.y, at.x});
    auto stored = src.data[Nibbles ? offset / 2 : offset];
    if constexpr (Nibbles) stored = (stored >> (offset % 2 * 4)) & 0xF;
    const dst_element converted = convert.for_channel(c)(stored);
    const dst_element padding = convert.padding;
    return at.c < channels ? converted : padding;
  }

  OPKILN_DEVICE void run(index_t item) const {
    const place at = order.place_of(item);
    const index_t offset = dst.offset(at);
    if constexpr (Nibbles) {
      // One thread writes each byte: that of its low code, if the tensor has both.
      place other{};
      const bool is_shared = order.find(offset ^ 1, other);
      const int shift = offset % 2 == 0 ? 0 : 4;
      if (is_shared && shift != 0) return;
      dst_element& both = dst.data[offset / 2];
      const int rest = is_shared ? element_at(other) << 4 : both & (0xF0 >> shift);
      both = static_cast<dst_element>(rest | ((element_at(at) & 0xF) << shift));
    } else {
      dst.data[offset] = element_at(at);
    }
  }

  static status start(const weightless_call& call) {
    const auto& spec = call.spec_as<relayout_spec>();
    const shape& size = call.dst.size;
    const relayout_elements job{
        call.src, call.dst, memory_order(call.dst), spec.problem.channels, size.c, Convert(spec)};
    return launch_items(job, size.n * call.dst.padded_channels() * size.h * size.w,
                        call.workers.stream);
  }
};

}  // namespace opkiln::detail::OPKILN_GPU
