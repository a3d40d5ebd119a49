// What each way of getting the headers must build.
#include <array>
#include <cstdint>
#include <cstdio>

#include <ops/backend/cpu/rotate.hpp>

int main() {
  namespace ops = opkiln;
  using image = ops::view<ops::u8, ops::nhwc>;
  std::array<std::uint8_t, 7> frame{'a', 'b', 'c', 'd', 'e', 'f'};
  std::array<std::uint8_t, 7> turned{};
  if (!ops::run_rotate<ops::cpu_with<ops::isa::portable>>(image(frame.data(), {1, 1, 2, 3}),
                                                          image(turned.data(), {1, 1, 3, 2})))
    return 1;
  std::puts(reinterpret_cast<const char*>(turned.data()));
  return 0;
}
