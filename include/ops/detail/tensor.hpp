// A view after validation: the form in which every backend sees activations.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <ops/detail/integer.hpp>
#include <ops/status.hpp>
#include <ops/view.hpp>

namespace opkiln::detail {

struct byte_range {
  const void* first = nullptr;
  index_t bytes = 0;

  [[nodiscard]] bool intersects(const byte_range& other) const {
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

  [[nodiscard]] index_t block() const { return index_t{1} << block_shift; }
  [[nodiscard]] index_t planes() const { return (size.c + block() - 1) >> block_shift; }
  [[nodiscard]] index_t padded_channels() const { return planes() << block_shift; }
  // Channels that are adjacent in memory at each pixel.
  [[nodiscard]] index_t channel_run() const { return channels_last ? size.c : block(); }
  [[nodiscard]] byte_range range() const { return {data, bytes}; }
  [[nodiscard]] std::array<axis, 4> axes() const {
    return {
        {{size.n, step.batch}, {planes(), step.plane}, {size.h, step.row}, {size.w, step.pixel}}};
  }

  [[nodiscard]] index_t channel_offset(index_t c) const {
    return ((c >> block_shift) * step.plane) + (c & (block() - 1));
  }
  [[nodiscard]] index_t offset(index_t n, index_t c, index_t y, index_t x) const {
    return (n * step.batch) + channel_offset(c) + (y * step.row) + (x * step.pixel);
  }
  template <class Element>
  [[nodiscard]] Element* at(index_t n, index_t c, index_t y, index_t x) const {
    return reinterpret_cast<Element*>(data) + offset(n, c, y, x);
  }

  // True when each row continues where the one above ends, or there is no tensor.
  [[nodiscard]] bool rows_adjoin() const { return step.row == size.w * step.pixel; }
  // Treats each image as one long row. Needs rows_adjoin().
  void join_rows() {
    size.w *= size.h;
    step.row = size.w * step.pixel;
    size.h = 1;
  }
};

inline constexpr std::array<const char*, 4> axis_names{"batch", "channel count", "height", "width"};
inline constexpr std::array<const char*, 4> stride_names{"batch", "plane", "row", "pixel"};

constexpr std::array<index_t, 4> extents_of(const shape& size) {
  return {size.n, size.c, size.h, size.w};
}

// Only the batch may be empty.
inline status check_shape(const char* name, const shape& size) {
  const auto extents = extents_of(size);
  checked elements = 1;
  for (std::size_t i = 0; i < extents.size(); ++i) {
    const index_t least = i == 0 ? 0 : 1;
    if (extents[i] < least) {
      return {errc::invalid_problem,
              "{}: the {} is {}, but must be at least {}",
              {name, axis_names[i], extents[i], least}};
    }
    elements = elements * greater(extents[i], 1);
  }
  if (!elements.overflowed()) return {};
  return {errc::overflow,
          "{}: a shape of {}x{}x{}x{} overflows: the limit is {} elements",
          {name, size.n, size.c, size.h, size.w, checked::limit}};
}

inline status check_kind(const char* name, dtype given, dtype needed, memory given_space,
                         memory needed_space) {
  if (given != needed) {
    return {errc::invalid_tensor,
            "{}: the dtype is {}, but the plan needs {}",
            {name, given.name(), needed.name()}};
  }
  if (given_space == needed_space) return {};
  return {errc::invalid_tensor,
          "{}: the kernel needs {} memory",
          {name, needed_space == memory::host ? "host" : "device"}};
}

inline status check_address(const char* name, const void* data, dtype type) {
  if (data == nullptr) return {errc::invalid_tensor, "{}: the data pointer is null", {name}};
  const auto alignment = static_cast<std::uintptr_t>((type.bits() + 7) / 8);
  if ((reinterpret_cast<std::uintptr_t>(data) & (alignment - 1)) == 0) return {};
  return {errc::invalid_tensor,
          "{}: the data is not aligned to its {}-byte elements",
          {name, alignment}};
}

// Each axis must step over everything that the axes with smaller strides span.
inline status check_strides(const char* name, tensor& viewed) {
  const auto axes = viewed.axes();
  checked span = viewed.block();
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].step < 1) {
      return {errc::invalid_tensor,
              "{}: the {} stride is {}, but must be positive",
              {name, stride_names[i], axes[i].step}};
    }
    if (axes[i].extent > 1) span = span + checked(axes[i].extent - 1) * axes[i].step;
    if (span.overflowed()) {
      return {errc::overflow,
              "{}: a {} stride of {} overflows the tensor's size",
              {name, stride_names[i], axes[i].step}};
    }
  }
  for (std::size_t i = 0; i < axes.size(); ++i) {
    index_t inner = viewed.block();
    for (std::size_t j = 0; j < axes.size(); ++j) {
      const bool inside = axes[j].step < axes[i].step || (axes[j].step == axes[i].step && j > i);
      if (inside) inner += (axes[j].extent - 1) * axes[j].step;
    }
    if (axes[i].extent > 1 && axes[i].step < inner) {
      return {errc::invalid_tensor,
              "{}: the {} stride is {}, but must be at least {}, or elements would overlap",
              {name, stride_names[i], axes[i].step, inner}};
    }
  }
  viewed.bytes = viewed.bits == 4 ? (span.value() + 1) / 2 : span.value() * (viewed.bits / 8);
  return {};
}

// What a plan needs of one argument.
struct tensor_needs {
  const char* name;
  dtype type;
  layout order;
  memory space;
  shape size;
};

// Validates a view and gives it as `viewed`, whose data stays null if the batch is empty.
[[gnu::noinline]] inline status check_tensor(const tensor_needs& needs, const any_const_view& given,
                                             tensor& viewed) {
  const char* const name = needs.name;
  if (auto kind = check_kind(name, given.dtype, needs.type, given.space, needs.space); !kind) {
    return kind;
  }
  if (given.layout != needs.order) {
    return {errc::invalid_tensor,
            "{}: the layout is {}, but the plan needs {}",
            {name, given.layout.name(), needs.order.name()}};
  }
  const auto extents = extents_of(given.shape);
  const auto needed = extents_of(needs.size);
  for (std::size_t i = 0; i < extents.size(); ++i) {
    if (extents[i] != needed[i]) {
      return {errc::invalid_tensor,
              "{}: the {} is {}, but the plan needs {}",
              {name, axis_names[i], extents[i], needed[i]}};
    }
  }
  viewed = {.size = given.shape,
            .step = given.strides,
            .block_shift = std::countr_zero(static_cast<unsigned>(needs.order.block())),
            .bits = needs.type.bits(),
            .channels_last = needs.order.is_channels_last()};
  if (given.shape.n == 0) return {};
  if (auto address = check_address(name, given.data, needs.type); !address) return address;
  if (auto steps = check_strides(name, viewed); !steps) return steps;
  if (viewed.channels_last && viewed.size.c > 1 && viewed.step.plane != 1) {
    return {errc::invalid_tensor,
            "{}: the plane stride is {}, but in {} it must be 1",
            {name, viewed.step.plane, needs.order.name()}};
  }
  viewed.data = static_cast<std::byte*>(const_cast<void*>(given.data));
  // An unused stride may hold anything; kernels should neither overflow on it nor take it for a
  // gap.
  if (viewed.size.w == 1) viewed.step.pixel = viewed.channel_run();
  if (viewed.size.h == 1) viewed.step.row = viewed.size.w * viewed.step.pixel;
  if (viewed.planes() == 1) viewed.step.plane = viewed.channels_last ? 1 : 0;
  if (viewed.size.n == 1) viewed.step.batch = 0;
  return {};
}

}  // namespace opkiln::detail
