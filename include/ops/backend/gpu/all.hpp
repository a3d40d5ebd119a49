// The GPU kernels of every operator. A platform's vocabulary comes first: see vocabulary.hpp.
#pragma once

#include <cstddef>

#include <ops/backend/gpu/array/attention.hpp>
#include <ops/backend/gpu/array/batch_matmul.hpp>
#include <ops/backend/gpu/array/copy.hpp>
#include <ops/backend/gpu/array/gather.hpp>
#include <ops/backend/gpu/array/map.hpp>
#include <ops/backend/gpu/array/normalization.hpp>
#include <ops/backend/gpu/array/reduce.hpp>
#include <ops/backend/gpu/array/resize.hpp>
#include <ops/backend/gpu/bias.hpp>
#include <ops/backend/gpu/conv1x1/prepare.hpp>
#include <ops/backend/gpu/conv2d/prepare.hpp>
#include <ops/backend/gpu/depthwise/prepare.hpp>
#include <ops/backend/gpu/elementwise.hpp>
#include <ops/backend/gpu/fused/prepare.hpp>
#include <ops/backend/gpu/local/prepare.hpp>
#include <ops/backend/gpu/move/relayout.hpp>
#include <ops/backend/gpu/move/rotate.hpp>
#include <ops/backend/gpu/pool.hpp>
#include <ops/backend/gpu/preprocess.hpp>
#include <ops/backend/gpu/softmax.hpp>
#include <ops/gpu_runtime.hpp>
#include <ops/shim.hpp>

namespace opkiln::detail::OPKILN_GPU {

struct runtime_calls {
  template <class Unused = void>
  static status find() {
    if (auto found = find_device(); !found) return found;
    return find_code(&probe_kernel<Unused>);
  }
  static status current(int& number) { return runtime.current_device(number); }
  static status allocate(void*& first, std::size_t bytes) { return allocate_now(first, bytes); }
  static status release(void* first) { return release_now(first); }
  static status fill(void* first, int byte, std::size_t bytes, stream_ref stream) {
    return runtime.fill(first, byte, bytes, stream);
  }
  static status upload(void* to, const void* from, std::size_t bytes, stream_ref stream) {
    return OPKILN_GPU::upload(to, from, bytes, stream);
  }
  static status download(void* to, const void* from, std::size_t bytes, stream_ref stream) {
    return OPKILN_GPU::download(to, from, bytes, stream);
  }
  static status wait(stream_ref stream) { return OPKILN_GPU::wait(stream); }
};

struct platform {
  using calls = runtime_calls;

  // An operator without a `choose` has one kernel, or picks one by the arrays' addresses.
  template <class Config, class Spec>
  static constexpr unsigned schedule_of(const Spec& spec) {
    if constexpr (requires { OPKILN_GPU::choose<Config>(typename Config::operation{}, spec); }) {
      return OPKILN_GPU::choose<Config>(typename Config::operation{}, spec);
    } else {
      return every_kernel;
    }
  }

  template <class Config, class Spec>
  static constexpr void complete(Spec& spec) {
    require_strict_floats<Config>();
    if constexpr (requires { spec.stages; }) {
      for (conv_spec& stage : spec.stages) stage.device = &runtime;
    } else {
      spec.device = &runtime;
    }
    OPKILN_GPU::prepare<Config>(typename Config::operation{}, spec);
  }
};

}  // namespace opkiln::detail::OPKILN_GPU

namespace opkiln::detail {

template <class Backend>
  requires OPKILN_GPU::serves<Backend>
struct device_platform<Backend> : OPKILN_GPU::platform {};

// A file that includes one platform may still name kernels of another, which a shim provides.
template <class Config, class Spec>
  requires OPKILN_GPU::serves<typename Config::backend>
struct device_entry<Config, Spec> {
  static status prepare(Spec& spec) {
    OPKILN_GPU::platform::complete<Config>(spec);
    return OPKILN_GPU::runtime_calls::find();
  }
};

}  // namespace opkiln::detail
