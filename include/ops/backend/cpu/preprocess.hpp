// The CPU backend of preprocess.
#pragma once

#include <ops/backend/cpu/simd.hpp>
#include <ops/detail/preprocess/scalar.hpp>
#include <ops/preprocess.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/preprocess/job.inc>
#include <ops/backend/cpu/isa/for_each.inc>

namespace opkiln::detail::inline OPKILN_FLAGS::mcu {

template <class Element, pixel_reading Reading>
constexpr preprocess_entry preprocess_entry_of(target /*isa*/,
                                               preprocess_op<Element, Reading> /*operator*/,
                                               const preprocess_spec& /*spec*/) {
  return {&preprocess_each_pixel<Element, Reading>};
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::mcu
