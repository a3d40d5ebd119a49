// The GPU kernels of every operator. A platform's vocabulary comes first: see vocabulary.hpp.
#pragma once

#include <ops/backend/gpu/bias.hpp>
#include <ops/backend/gpu/conv1x1/prepare.hpp>
#include <ops/backend/gpu/depthwise/prepare.hpp>
#include <ops/backend/gpu/local/prepare.hpp>
#include <ops/backend/gpu/move/relayout.hpp>
#include <ops/backend/gpu/move/rotate.hpp>
#include <ops/shim.hpp>

namespace opkiln::detail {

// A file that includes one platform may still name kernels of another, which a shim provides.
template <class Config, class Spec>
  requires OPKILN_GPU::serves<typename Config::backend>
struct device_entry<Config, Spec> {
  static status prepare(Spec& spec) {
    require_strict_floats<Config>();
    spec.device = &OPKILN_GPU::runtime;
    OPKILN_GPU::prepare<Config>(typename Config::operation{}, spec);
    if (auto found = OPKILN_GPU::find_device(); !found) return found;
    return OPKILN_GPU::find_code(&OPKILN_GPU::probe_kernel<>);
  }
};

}  // namespace opkiln::detail
