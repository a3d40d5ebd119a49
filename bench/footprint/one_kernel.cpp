// Plans and runs KERNEL, whose backend HEADER has, on arguments that the compiler cannot see.
#ifndef KERNEL
#define HEADER <ops/backend/cpu/rotate.hpp>
#define KERNEL ops::rotate<ops::u8, ops::nhwc, ops::cpu_with<ops::isa::portable>>
#endif
#include HEADER

namespace ops = opkiln;

template <class Value>
Value unknown() {
  Value value{};
  asm volatile("" : : "r"(&value) : "memory");
  return value;
}

template <class Kernel>
bool run() {
  const auto plan = Kernel::plan(unknown<typename Kernel::problem>());
  if constexpr (requires { plan->packed_bytes(); }) {
    const auto weights = plan->pack({}, unknown<std::span<std::byte>>());
    return static_cast<bool>(plan->run({}, *weights, {}, unknown<ops::context>()));
  } else {
    return static_cast<bool>(plan->run({}, {}, unknown<ops::context>()));
  }
}

int main() { return run<KERNEL>() ? 0 : 1; }
