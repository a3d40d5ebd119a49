// What backend-neutral code needs of a GPU's runtime, whose memory it cannot touch itself.
#pragma once

#include <cstddef>
#include <cstring>

#include <ops/context.hpp>
#include <ops/status.hpp>

namespace opkiln::detail {

// A call with a stream is queued on it. A spec points to one of these, or to none on the host.
struct device_runtime {
  status (*fill)(void* first, int byte, std::size_t bytes, stream_ref);
  status (*copy)(void* to, const void* from, std::size_t bytes, stream_ref);
  status (*allocate)(void*& first, std::size_t bytes, stream_ref);
  status (*release)(void* first, stream_ref);
  status (*current_device)(int& number);  // That of the calling thread.
};

OPKILN_BY_FLAGS inline status fill_bytes(const device_runtime* device, void* first, int byte,
                                         index_t bytes, stream_ref stream) {
  if (device != nullptr) return device->fill(first, byte, static_cast<std::size_t>(bytes), stream);
  std::memset(first, byte, static_cast<std::size_t>(bytes));
  return {};
}

OPKILN_BY_FLAGS inline status copy_bytes(const device_runtime* device, void* to, const void* from,
                                         index_t bytes, stream_ref stream) {
  if (device != nullptr) return device->copy(to, from, static_cast<std::size_t>(bytes), stream);
  std::memcpy(to, from, static_cast<std::size_t>(bytes));
  return {};
}

}  // namespace opkiln::detail
