// Scratch for the one-call forms, the only code in the library that allocates.
#pragma once

#include <cstddef>
#include <new>
#include <type_traits>

#include <ops/backend.hpp>
#include <ops/context.hpp>
#include <ops/detail/core/device.hpp>
#include <ops/detail/core/integer.hpp>
#include <ops/status.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// The last argument of a one-call form.
template <class Backend>
using threads_or_stream =
    std::conditional_t<Backend::info.space == memory::device, stream_ref, executor_ref>;

inline context context_of(executor_ref threads) { return {.executor = threads}; }
inline context context_of(stream_ref stream) { return {.stream = stream}; }

// In place of std::unique_ptr, whose header is a quarter of a small kernel's compile time.
class heap_bytes {
 public:
  explicit heap_bytes(std::size_t bytes)
      : first_(bytes <= static_cast<std::size_t>(checked::limit) ? new(std::nothrow)
                                                                       std::byte[bytes]
                                                                 : nullptr) {}
  heap_bytes(const heap_bytes&) = delete;
  heap_bytes(heap_bytes&&) = delete;
  heap_bytes& operator=(const heap_bytes&) = delete;
  heap_bytes& operator=(heap_bytes&&) = delete;
  ~heap_bytes() { delete[] first_; }

  [[nodiscard]] std::byte* get() const { return first_; }

 private:
  std::byte* first_;
};

// Calls `run(context)` with a workspace of `bytes`.
template <class Run>
status with_scratch(std::size_t bytes, const device_runtime* /*device*/, executor_ref threads,
                    const Run& run) {
  if (bytes == 0) return run(context_of(threads));
  const heap_bytes owned(bytes);
  if (owned.get() == nullptr) {
    return {errc::out_of_memory, "could not allocate {} bytes of scratch", {bytes}};
  }
  return run(context{{owned.get(), bytes}, threads});
}

// The memory is taken and given back in the stream's order, so nothing waits.
template <class Run>
status with_scratch(std::size_t bytes, const device_runtime* device, stream_ref stream,
                    const Run& run) {
  if (bytes == 0) return run(context_of(stream));
  void* first = nullptr;
  if (auto taken = device->allocate(first, bytes, stream); !taken) return taken;
  const status done =
      run(context{.workspace = {static_cast<std::byte*>(first), bytes}, .stream = stream});
  const status released = device->release(first, stream);
  return done ? released : done;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
