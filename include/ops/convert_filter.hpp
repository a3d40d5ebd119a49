// Copying a filter into another format, such as MegDNN's NCHW44 or NCHW44_DOT. Kernels take every
// format, so this is for exchanging filters with other programs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <ops/detail/core/check_tensor.hpp>
#include <ops/detail/core/overlap.hpp>
#include <ops/detail/core/quantizer.hpp>
#include <ops/filter.hpp>

namespace opkiln {

namespace detail {

OPKILN_BY_FLAGS inline bool check_conversion(const any_const_filter& src, const any_filter& dst,
                                             status& error) {
  const filter_shape& size = src.shape;
  if (!check_kind("dst", dst.dtype, src.dtype, dst.space, memory::host, error)) return false;
  if (!check_kind("src", src.dtype, src.dtype, src.space, memory::host, error)) return false;
  if (src.dtype.bits() < 8)
    return refuse(error, errc::invalid_tensor, "src: a filter cannot be {}", src.dtype.name());
  if (src.format >= filter_format::local || dst.format >= filter_format::local ||
      size.positions != 1) {
    return refuse(error, errc::invalid_tensor,
                  "format: the local layer's filters have only their own");
  }
  if (size != dst.shape)
    return refuse(error, errc::invalid_tensor, "dst: its shape is not that of src");
  if (lesser(lesser(size.outputs, size.inputs), lesser(size.h, size.w)) < 1) {
    return refuse(error, errc::invalid_tensor,
                  "src: its shape is {}x{}x{}x{}, but each must be at least 1", size.outputs,
                  size.inputs, size.h, size.w);
  }
  if (((checked(size.outputs) + 8) * (checked(size.inputs) + 8) * size.h * size.w).overflowed()) {
    return refuse(error, errc::overflow, "src: its size overflows");
  }
  if (!check_address("src", src.data, src.dtype, error)) return false;
  return check_address("dst", dst.data, dst.dtype, error);
}

}  // namespace detail

/// Both are in host memory. The padding of a blocked format gets `zero_point`, which is for 8-bit
/// codes. An error leaves `dst` untouched.
OPKILN_BY_FLAGS inline status convert_filter(const any_const_filter& src, const any_filter& dst,
                                             std::int32_t zero_point = 0) {
  const dtype type = src.dtype;
  status error;
  if (!detail::check_conversion(src, dst, error) ||
      !detail::check_zero_point("zero_point", zero_point, type.bits() == 8 ? type : qs32{},
                                error)) {
    return error;
  }
  const filter_shape& size = src.shape;
  const index_t bytes = type.bits() / 8;
  const detail::filter_indexer read(size, src.format);
  const detail::filter_indexer written(size, dst.format);
  const detail::byte_range output{dst.data, static_cast<index_t>(written.elements()) * bytes};
  const detail::byte_range input{src.data, static_cast<index_t>(read.elements()) * bytes};
  if (!detail::check_disjoint(1, {{"dst", output}, {"src", input}}, error)) return error;

  std::memset(dst.data, zero_point, static_cast<std::size_t>(output.bytes));
  for (index_t o = 0; o < size.outputs; ++o) {
    for (index_t i = 0; i < size.inputs; ++i) {
      for (index_t tap = 0; tap < size.h * size.w; ++tap) {
        // In every format a window's rows follow each other.
        std::memcpy(static_cast<std::byte*>(dst.data) + (written(o, i, 0, tap) * bytes),
                    static_cast<const std::byte*>(src.data) + (read(o, i, 0, tap) * bytes),
                    static_cast<std::size_t>(bytes));
      }
    }
  }
  return {};
}

}  // namespace opkiln
