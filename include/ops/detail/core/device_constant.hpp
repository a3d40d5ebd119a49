// A constant problem on a GPU: the compiler picks its kernels, and the others are not compiled.
#pragma once

#include <ops/detail/core/device.hpp>
#include <ops/detail/core/target.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// The spec that `Resolved()` gives, completed. A plan keeps it inside a function: at any wider
// scope HIP would copy it to the device, with its pointers to host code.
template <class Config, auto Resolved>
constexpr auto pruned() {
  using platform = device_platform<typename Config::backend>;
  constexpr unsigned schedule = platform::template schedule_of<Config>(Resolved());
  auto spec = Resolved();
  platform::template complete<scheduled<Config, schedule>>(spec);
  return spec;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
