// Rotation as a plain loop.
#pragma once

#include <cstddef>
#include <cstring>

#include <ops/backend/reference/element.hpp>
#include <ops/rotate.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

inline status run_rotate(const weightless_call& call) {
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

template <class Config>
constexpr void prepare(target /*isa*/, rotate_op /*operator*/, Config /*kernel*/,
                       rotate_spec& spec) {
  spec.run = &run_rotate;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
