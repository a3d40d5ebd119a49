// preprocess as plain loops.
#pragma once

#include <ops/backend/reference/element.hpp>
#include <ops/detail/preprocess/scalar.hpp>
#include <ops/preprocess.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

template <class Element, pixel_reading Reading>
constexpr preprocess_entry preprocess_entry_of(target /*isa*/,
                                               preprocess_op<Element, Reading> /*operator*/,
                                               const preprocess_spec& /*spec*/) {
  return {&preprocess_each_pixel<Element, Reading>};
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
