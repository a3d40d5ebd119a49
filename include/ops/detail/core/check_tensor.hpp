// Validating a shape or a view.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <ops/detail/base/bits.hpp>
#include <ops/detail/core/tensor.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

inline constexpr std::array<const char*, 4> axis_names{"batch", "channel count", "height", "width"};
inline constexpr std::array<const char*, 4> stride_names{"batch", "plane", "row", "pixel"};
inline constexpr const char* differs_from_plan = "{}: the {} is {}, but the plan needs {}";
inline constexpr std::array shape_axes{&shape::n, &shape::c, &shape::h, &shape::w};

// Only the batch may be empty.
[[gnu::cold, gnu::noinline]] constexpr bool check_shape(const char* name, const shape& size,
                                                        status& error) {
  checked elements = 1;
  for (std::size_t i = 0; i < shape_axes.size(); ++i) {
    const index_t extent = size.*shape_axes[i];
    const index_t least = i == 0 ? 0 : 1;
    if (extent < least) {
      return refuse(error, errc::invalid_problem, "{}: the {} is {}, but must be at least {}", name,
                    axis_names[i], extent, least);
    }
    elements = elements * greater(extent, 1);
  }
  return !elements.overflowed() ||
         refuse(error, errc::overflow,
                "{}: a shape of {}x{}x{}x{} overflows: the limit is {} elements", name, size.n,
                size.c, size.h, size.w, checked::limit);
}

inline bool check_kind(const char* name, dtype given, dtype needed, memory given_space,
                       memory needed_space, status& error) {
  if (given != needed) {
    return refuse(error, errc::invalid_tensor, differs_from_plan, name, "dtype", given.name(),
                  needed.name());
  }
  return given_space == needed_space ||
         refuse(error, errc::invalid_tensor, "{}: the kernel needs {} memory", name,
                needed_space == memory::host ? "host" : "device");
}

[[gnu::noinline]] inline bool check_address(const char* name, const void* data, dtype type,
                                            status& error) {
  if (data == nullptr)
    return refuse(error, errc::invalid_tensor, "{}: the data pointer is null", name);
  const auto alignment = static_cast<std::uintptr_t>(type.bits() + 7) / 8;
  return (reinterpret_cast<std::uintptr_t>(data) & (alignment - 1)) == 0 ||
         refuse(error, errc::invalid_tensor, "{}: the data is not aligned to its {}-byte elements",
                name, alignment);
}

// Each axis must step over everything that the axes with smaller strides span.
inline bool check_strides(const char* name, tensor& viewed, status& error) {
  const auto axes = viewed.axes();
  const auto too_short = [&](std::size_t i, index_t least) {
    return refuse(error, errc::invalid_tensor, "{}: the {} stride is {}, but must be at least {}",
                  name, stride_names[i], axes[i].step, least);
  };
  checked span = viewed.block();
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].step < 1) return too_short(i, 1);
    if (axes[i].extent > 1) span = span + checked(axes[i].extent - 1) * axes[i].step;
    if (span.overflowed()) {
      return refuse(error, errc::overflow, "{}: a {} stride of {} overflows the tensor's size",
                    name, stride_names[i], axes[i].step);
    }
  }
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].extent == 1) continue;
    index_t inner = viewed.block();
    for (std::size_t j = 0; j < axes.size(); ++j) {
      const bool inside = axes[j].step < axes[i].step || (axes[j].step == axes[i].step && j > i);
      if (inside) inner += (axes[j].extent - 1) * axes[j].step;
    }
    if (axes[i].step < inner) return too_short(i, inner);
  }
  viewed.bytes = viewed.bits == 4 ? (span.value() + 1) / 2 : span.value() * (viewed.bits / 8);
  return true;
}

// What a plan needs of one argument.
struct tensor_needs {
  const char* name;
  dtype type;
  layout order;
  memory space;
  const shape& size;
};

// What the types of a kernel's own plan settle at compile time.
[[gnu::noinline]] inline bool check_kind(const tensor_needs& needs, const any_const_view& given,
                                         status& error) {
  return check_kind(needs.name, given.dtype, needs.type, given.space, needs.space, error) &&
         (given.layout == needs.order ||
          refuse(error, errc::invalid_tensor, differs_from_plan, needs.name, "layout",
                 given.layout.name(), needs.order.name()));
}

// Validates a view of the right kind, and gives it as `viewed`, whose data stays null if the batch
// is empty.
[[gnu::noinline]] inline bool check_extents(const char* name, const shape& needed,
                                            const any_const_view& given, tensor& viewed,
                                            status& error) {
  for (std::size_t i = 0; i < shape_axes.size(); ++i) {
    const auto axis = shape_axes[i];
    if (given.shape.*axis != needed.*axis) {
      return refuse(error, errc::invalid_tensor, differs_from_plan, name, axis_names[i],
                    given.shape.*axis, needed.*axis);
    }
  }
  viewed.size = given.shape;
  viewed.step = given.strides;
  viewed.block_shift = trailing_zeros(static_cast<unsigned>(given.layout.block()));
  viewed.bits = given.dtype.bits();
  viewed.channels_last = given.layout.is_channels_last();
  if (given.shape.n == 0) return true;
  if (!check_address(name, given.data, given.dtype, error) || !check_strides(name, viewed, error))
    return false;
  if (viewed.channels_last && viewed.size.c > 1 && viewed.step.plane != 1) {
    return refuse(error, errc::invalid_tensor, differs_from_plan, name, "plane stride",
                  viewed.step.plane, 1);
  }
  viewed.data = static_cast<std::byte*>(const_cast<void*>(given.data));
  viewed.settle_unused_steps();
  return true;
}

inline bool check_tensor(const tensor_needs& needs, const any_const_view& given, tensor& viewed,
                         status& error) {
  return check_kind(needs, given, error) &&
         check_extents(needs.name, needs.size, given, viewed, error);
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
