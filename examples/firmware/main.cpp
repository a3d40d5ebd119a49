// Runs the block on a bare Cortex-M4, and prints its output through the debugger.
#include <array>
#include <cstdint>

#include "block.hpp"
#include "data.hpp"

extern "C" void board_print(const char* text);

constinit const block::blur_layer block::blur_weights = noisy_layer<blur_layer>(1);
constinit const block::mix_layer block::mix_weights = noisy_layer<mix_layer>(2);

int main() {
  block::fill_with_noise(block::input, 3);
  if (!block::run()) return 1;
  for (const std::int8_t code : block::output) {
    const char* const digits = "0123456789abcdef";
    const auto byte = static_cast<std::uint8_t>(code);
    board_print(std::array{digits[byte / 16], digits[byte % 16], '\0'}.data());
  }
  board_print("\n");
  return 0;
}
