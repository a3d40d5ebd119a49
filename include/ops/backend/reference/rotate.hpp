// Rotation as a plain loop.
#pragma once

#include <cstddef>
#include <cstring>

#include <ops/backend/reference/element.hpp>
#include <ops/rotate.hpp>

namespace opkiln::detail {

inline namespace OPKILN_FLAGS {
namespace oracle {

inline status run_rotate(const unary_call& call) {
  const rotation direction = call.spec_as<rotate_spec>().rotation;
  const index_t bytes = call.src.bits / 8;
  shape size = call.src.size;
  size.c = call.src.padded_channels();
  for_each_element(size, [&](const shape& at) {
    const size2 mirrored{size.h - 1 - at.h, size.w - 1 - at.w};
    const size2 to = direction == rotation::clockwise ? size2{at.w, mirrored.h}
                     : direction == rotation::half    ? mirrored
                                                      : size2{mirrored.w, at.h};
    std::memcpy(call.dst.data + (call.dst.offset(at.n, at.c, to.h, to.w) * bytes),
                call.src.data + (call.src.offset(at.n, at.c, at.h, at.w) * bytes),
                static_cast<std::size_t>(bytes));
  });
  return {};
}

}  // namespace oracle
}  // namespace OPKILN_FLAGS

template <>
struct implementation<rotate_op, reference> {
  template <class Config>
  OPKILN_BY_FLAGS static bool prepare(rotate_spec& spec, status& /*error*/) {
    spec.run = &oracle::run_rotate;
    return true;
  }
};

}  // namespace opkiln::detail
