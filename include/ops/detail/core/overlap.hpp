// Refusing an output that shares memory with another argument.
#pragma once

#include <cstdint>
#include <initializer_list>

#include <ops/detail/core/tensor.hpp>
#include <ops/status.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// Modulo `period` bits, all of a tensor lies within this many bits of its first.
[[gnu::cold, gnu::noinline]] inline index_t width_modulo(const tensor& viewed, index_t period) {
  index_t elements = viewed.block();
  for (const tensor::axis& axis : viewed.axes()) {
    if (axis.extent > 1 && axis.step * viewed.bits % period != 0) {
      elements += (axis.extent - 1) * axis.step;
    }
  }
  return elements * viewed.bits;
}

// Two regions of one image, or two channel slices of one tensor, interleave without touching. They
// are told from a true overlap by a stride modulo which they occupy different intervals.
[[gnu::cold]] inline bool elements_collide(const tensor& a, const tensor& b) {
  constexpr index_t countable_bytes = checked::limit;  // So that the bits fit in index_t.
  if (a.bytes > countable_bytes || b.bytes > countable_bytes) return true;
  const index_t distance = 8 * static_cast<index_t>(reinterpret_cast<std::uintptr_t>(b.data) -
                                                    reinterpret_cast<std::uintptr_t>(a.data));
  for (const tensor* either : {&a, &b}) {
    for (const tensor::axis& axis : either->axes()) {
      if (axis.extent == 1) continue;
      const index_t period = axis.step * either->bits;
      const index_t phase = (distance % period) + (distance % period < 0 ? period : 0);
      if (phase >= width_modulo(a, period) && width_modulo(b, period) <= period - phase) {
        return false;
      }
    }
  }
  return true;
}

// One argument of a call: a tensor, or plain bytes.
struct operand {
  const char* name;
  byte_range range{};
  const tensor* viewed = nullptr;

  operand(const char* argument, const tensor& whole)
      : name(argument), range(whole.range()), viewed(&whole) {}
  operand(const char* argument, byte_range bytes) : name(argument), range(bytes) {}
};

// The first `written` operands may share memory with no other.
[[gnu::noinline]] inline bool check_disjoint(int written, std::initializer_list<operand> all,
                                             status& error) {
  for (const operand* output = all.begin(); output != all.begin() + written; ++output) {
    for (const operand* other = output + 1; other != all.end(); ++other) {
      if (!output->range.intersects(other->range)) continue;
      if (output->viewed == nullptr || other->viewed == nullptr ||
          elements_collide(*output->viewed, *other->viewed)) {
        return refuse(error, errc::overlap, "{} overlaps {} in memory", output->name, other->name);
      }
    }
  }
  return true;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
