// DLPack tensors in the C interface. This header alone needs <dlpack/dlpack.h>.
#pragma once

#include <dlpack/dlpack.h>

#include <cstddef>
#include <cstdint>

#include <ops/c/interface.hpp>

namespace opkiln {

namespace detail::inline OPKILN_FLAGS {

inline bool is_dlpack_dtype(DLDataType given, dtype needed) {
  const int code = needed == bf16{}      ? kDLBfloat
                   : needed.is_float()   ? kDLFloat
                   : needed.lowest() < 0 ? kDLInt
                                         : kDLUInt;
  return given.code == code && given.bits == needed.bits() && given.lanes == 1;
}

// Pinned and managed memory serve the host and every GPU of their own vendor.
inline bool is_dlpack_memory(DLDeviceType given, backend where) {
  const bool shared_by_cuda = given == kDLCUDAHost || given == kDLCUDAManaged;
  if (where.space() == memory::host)
    return given == kDLCPU || shared_by_cuda || given == kDLROCMHost;
  if (where == cuda{}) return given == kDLCUDA || shared_by_cuda;
  return where == hip{} && (given == kDLROCM || given == kDLROCMHost);
}

inline bool check_dlpack_device(const char* name, DLDevice given, kernel_location where,
                                status& error) {
  if (!is_dlpack_memory(given.device_type, where.backend)) {
    return refuse(error, errc::invalid_tensor,
                  "{}: its DLPack device type is {}, which is not memory for a {} kernel", name,
                  static_cast<int>(given.device_type), where.backend.name());
  }
  if (given.device_type != kDLCUDA && given.device_type != kDLROCM) return true;
  int current = 0;
  error = where.device->current_device(current);
  return error && (given.device_id == current ||
                   refuse(error, errc::invalid_tensor,
                          "{}: its DLPack device_id is {}, but the current device is {}", name,
                          given.device_id, current));
}

// The tensor's axes are the layout's, in its order, and then the channel block if it has one.
inline bool read_dlpack(const tensor_needs& needs, kernel_location where, const void* dl_tensor,
                        any_view& view, status& error) {
  const DLTensor& given = *static_cast<const DLTensor*>(dl_tensor);
  const index_t block = needs.order.block();
  const int axes = block > 1 ? 5 : 4;
  const auto refuse_for = [&](const char* text, auto... values) {
    return refuse(error, errc::invalid_tensor, text, needs.name, values...);
  };
  if (!is_dlpack_dtype(given.dtype, needs.type)) {
    return refuse_for("{}: its DLPack dtype has code {}, {} bits and {} lane(s), which is not {}",
                      given.dtype.code, given.dtype.bits, given.dtype.lanes, needs.type.name());
  }
  if (!check_dlpack_device(needs.name, given.device, where, error)) return false;
  if (given.ndim != axes) {
    return refuse_for("{}: it has {} axes, but {} has {}", given.ndim, needs.order.name(), axes);
  }
  if (block > 1 &&
      (given.shape[4] != block || (given.strides != nullptr && given.strides[4] != 1))) {
    return refuse_for("{}: in {} the last axis must be {} adjacent channels", needs.order.name(),
                      block);
  }
  checked compact = block;
  for (int i = 3; i >= 0; --i) {
    const std::int64_t extent = given.shape[i];
    // The stride of an axis with one element may be anything.
    const std::int64_t step = extent <= 1                ? 1
                              : given.strides == nullptr ? compact.value()
                                                         : given.strides[i];
    if (extent < 0 || extent > checked::limit / block || step > checked::limit ||
        step < -checked::limit) {
      return refuse(error, errc::overflow, "{}: axis {} is past the limit of a size", needs.name,
                    i);
    }
    const char axis = needs.order.order()[static_cast<std::size_t>(i)];
    shape& size = view.shape;
    strides& steps = view.strides;
    (axis == 'n'   ? size.n
     : axis == 'c' ? size.c
     : axis == 'h' ? size.h
                   : size.w) = static_cast<index_t>(extent);
    (axis == 'n'   ? steps.batch
     : axis == 'c' ? steps.plane
     : axis == 'h' ? steps.row
                   : steps.pixel) = static_cast<index_t>(step);
    compact = compact * static_cast<index_t>(extent);
  }
  // Blocks do not say how many of the last one's lanes are channels.
  const bool has_planes = view.shape.c == divide_up(needs.size.c, block);
  view.shape.c = has_planes ? needs.size.c : view.shape.c * block;
  view.data =
      given.data == nullptr ? nullptr : static_cast<std::byte*>(given.data) + given.byte_offset;
  return true;
}

}  // namespace detail::inline OPKILN_FLAGS

/// For `c_interface`: a tensor may be given as a `DLTensor`.
struct with_dlpack {
  static constexpr detail::dlpack_reader read = &detail::read_dlpack;
};

}  // namespace opkiln
