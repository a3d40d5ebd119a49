// The fused convolutions as their stages in turn, on one strip that is the whole image.
#pragma once

#include <type_traits>

#include <ops/backend/reference/convolution.hpp>
#include <ops/fused.hpp>

namespace opkiln::detail {

template <class Operator>
  requires std::is_same_v<typename Operator::spec, fused_spec>
struct implementation<Operator, reference> {
  template <class Config>
  OPKILN_BY_FLAGS static bool prepare(fused_spec& spec, status& error) {
    prepare_stages<Config>(spec, checked::limit, [&]<class Stage>(Stage, conv_spec& stage) {
      implementation<typename Stage::operation, reference>::template prepare<Stage>(stage, error);
    });
    return true;
  }
};

}  // namespace opkiln::detail
