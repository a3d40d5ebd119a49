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

// A GPU backend's way to fill in a spec's sizes and entry points. Only a file that includes the
// backend defines `prepare`; all others link to it.
template <class Config, class Spec>
struct device_entry {
  static status prepare(Spec& spec);
};

// The `Config` of an operator that has no layouts and no options.
template <class Operator, class Backend>
struct plain_config {
  using operation = Operator;
  using backend = Backend;
};

// The same work, for the compiler to do. A backend's header specialises this with
//   schedule_of<Config>(spec)   bits that name the kernels which this spec may launch
//   complete<Config>(spec)      as `device_entry`, but it asks nothing of the device
//   calls                       see `gpu_runtime`
template <class Backend>
struct device_platform {
  static_assert(sizeof(Backend) == 0,
                "opkiln: on a GPU, a constant_plan and gpu_runtime need a file that includes "
                "<ops/backend/cuda.hpp> or <ops/backend/hip.hpp>");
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
