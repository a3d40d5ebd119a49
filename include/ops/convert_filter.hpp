// Copying a filter into another format, such as MegDNN's NCHW44 or NCHW44_DOT. Kernels take every
// format, so this is for exchanging filters with other programs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <ops/detail/check_tensor.hpp>
#include <ops/detail/overlap.hpp>
#include <ops/detail/quantizer.hpp>
#include <ops/filter.hpp>

namespace opkiln {

namespace detail {

OPKILN_BY_FLAGS inline bool check_conversion(const any_const_filter& from, const any_filter& to,
                                             status& error) {
  const filter_shape& size = from.shape;
  if (!check_kind("to", to.dtype, from.dtype, to.space, memory::host, error)) return false;
  if (!check_kind("from", from.dtype, from.dtype, from.space, memory::host, error)) return false;
  if (from.dtype.bits() < 8)
    return refuse(error, errc::invalid_tensor, "from: a filter cannot be {}", from.dtype.name());
  if (from.format >= filter_format::local || to.format >= filter_format::local ||
      size.positions != 1) {
    return refuse(error, errc::invalid_tensor,
                  "format: the local layer's filters have only their own");
  }
  if (size != to.shape)
    return refuse(error, errc::invalid_tensor, "to: its shape is not that of from");
  if (lesser(lesser(size.outputs, size.inputs), lesser(size.h, size.w)) < 1) {
    return refuse(error, errc::invalid_tensor,
                  "from: its shape is {}x{}x{}x{}, but each must be at least 1", size.outputs,
                  size.inputs, size.h, size.w);
  }
  if (((checked(size.outputs) + 8) * (checked(size.inputs) + 8) * size.h * size.w).overflowed()) {
    return refuse(error, errc::overflow, "from: its size overflows");
  }
  if (!check_address("from", from.data, from.dtype, error)) return false;
  return check_address("to", to.data, to.dtype, error);
}

}  // namespace detail

/// Both are in host memory. The padding of a blocked format gets `zero_point`, which is for 8-bit
/// codes. An error leaves `to` untouched.
OPKILN_BY_FLAGS inline status convert_filter(const any_const_filter& from, const any_filter& to,
                                             std::int32_t zero_point = 0) {
  const dtype type = from.dtype;
  status error;
  if (!detail::check_conversion(from, to, error) ||
      !detail::check_zero_point("zero_point", zero_point, type.bits() == 8 ? type : qs32{},
                                error)) {
    return error;
  }
  const filter_shape& size = from.shape;
  const index_t bytes = type.bits() / 8;
  const detail::filter_indexer read(size, from.format);
  const detail::filter_indexer written(size, to.format);
  const detail::byte_range output{to.data, static_cast<index_t>(written.elements()) * bytes};
  const detail::byte_range input{from.data, static_cast<index_t>(read.elements()) * bytes};
  if (!detail::check_disjoint(1, {{"to", output}, {"from", input}}, error)) return error;

  std::memset(to.data, zero_point, static_cast<std::size_t>(output.bytes));
  for (index_t o = 0; o < size.outputs; ++o) {
    for (index_t i = 0; i < size.inputs; ++i) {
      for (index_t tap = 0; tap < size.h * size.w; ++tap) {
        // In every format a window's rows follow each other.
        std::memcpy(static_cast<std::byte*>(to.data) + (written(o, i, 0, tap) * bytes),
                    static_cast<const std::byte*>(from.data) + (read(o, i, 0, tap) * bytes),
                    static_cast<std::size_t>(bytes));
      }
    }
  }
  return {};
}

}  // namespace opkiln
