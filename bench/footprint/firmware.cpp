// The firmware example's kernels, without its weights and its board.
#include "firmware/block.hpp"

// As zeros in RAM they take no bytes of the file.
[[gnu::section(".bss.blur")]] const block::blur_layer block::blur_weights{};
[[gnu::section(".bss.mix")]] const block::mix_layer block::mix_weights{};

int main() { return block::run() ? 0 : 1; }
