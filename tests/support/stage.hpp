// Where the tensors of one call lie while it runs. On the host they stay where they are.
#pragma once

#include <cstddef>
#include <span>

#include <ops/context.hpp>
#include <ops/status.hpp>
#include <ops/view.hpp>

#include "support/engine.hpp"

namespace testing {

class stage {
 public:
  stage() = default;
  stage(const stage&) = delete;
  stage(stage&&) = delete;
  stage& operator=(const stage&) = delete;
  stage& operator=(stage&&) = delete;
  virtual ~stage() = default;

  [[nodiscard]] virtual ops::memory space() const { return ops::memory::host; }
  // The address at which kernels see the bytes of a `guarded_buffer`.
  virtual std::byte* place(std::span<std::byte> host) { return host.data(); }
  // Adds what the backend needs besides workspace and threads, such as a stream.
  virtual void complete(ops::context& /*resources*/) {}
  // Waits for the work and brings everything that was placed back to the host. A stage that made
  // copies fails the test if a byte beside one was written.
  virtual void finish() {}

  template <class Tensor>
  ops::any_view view_of(const Tensor& tensor) {
    ops::any_view placed = tensor.view();
    placed.data = place(tensor.bytes());
    placed.space = space();
    return placed;
  }
  ops::context lend(std::span<std::byte> workspace = {}, ops::executor_ref threads = {}) {
    ops::context resources{{place(workspace), workspace.size()}, threads};
    complete(resources);
    return resources;
  }
  ops::status finished(const ops::status& outcome) {
    finish();
    return outcome;
  }
};

}  // namespace testing
