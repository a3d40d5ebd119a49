// Device memory and streams for this project's own programs, on CUDA or on HIP. The library needs
// none of it: it takes pointers and a stream from whoever owns them. Failures throw.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <ops/backend.hpp>

// The two runtimes differ in the prefix of their names.
#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#define VENDOR(name) hip##name
#define VENDOR_NAMESPACE of_hip
#else
#include <cuda_runtime_api.h>
#define VENDOR(name) cuda##name
#define VENDOR_NAMESPACE of_cuda
#endif

namespace vendor {
inline namespace VENDOR_NAMESPACE {

using backend = opkiln::VENDOR();

inline void check(VENDOR(Error_t) error) {
  if (error != VENDOR(Success)) throw std::runtime_error(VENDOR(GetErrorString)(error));
}

// Between any two memories. It has arrived on return, also for work on other streams.
inline void copy(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  check(VENDOR(Memcpy)(to, from, bytes, VENDOR(MemcpyDefault)));
  check(VENDOR(StreamSynchronize)(nullptr));
}

template <class Element>
class array {
 public:
  explicit array(std::size_t count = 0) : size_(count) {
    void* first = nullptr;
    if (count > 0) check(VENDOR(Malloc)(&first, count * sizeof(Element)));
    owned_.reset(first);
  }
  explicit array(std::span<const Element> host) : array(host.size()) {
    copy(data(), host.data(), host.size_bytes());
  }

  [[nodiscard]] Element* data() const { return static_cast<Element*>(owned_.get()); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::span<Element> span() const { return {data(), size_}; }

  [[nodiscard]] std::vector<Element> on_host() const {
    std::vector<Element> host(size_);
    copy(host.data(), data(), size_ * sizeof(Element));
    return host;
  }

 private:
  struct release {
    void operator()(void* first) const { static_cast<void>(VENDOR(Free)(first)); }
  };

  std::unique_ptr<void, release> owned_;
  std::size_t size_;
};

// It is not ordered with the default stream, so work that strays there shows as a wrong result.
class stream {
 public:
  stream() { check(VENDOR(StreamCreateWithFlags)(&handle_, VENDOR(StreamNonBlocking))); }
  stream(const stream&) = delete;
  stream& operator=(const stream&) = delete;
  ~stream() { static_cast<void>(VENDOR(StreamDestroy)(handle_)); }

  [[nodiscard]] VENDOR(Stream_t) handle() const { return handle_; }
  void wait() const { check(VENDOR(StreamSynchronize)(handle_)); }

 private:
  VENDOR(Stream_t) handle_ = nullptr;
};

}  // namespace VENDOR_NAMESPACE
}  // namespace vendor
