// Runs GPU kernels on the CPU: one block at a time, and each of its threads on a fiber. A warp runs
// as far ahead of the others as its barriers let it, so a missing one shows in some thread order.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace simt {

struct machine {
  int warp_size = 32;     // With 32 it also has matrix cores, as NVIDIA's GPUs do.
  bool reversed = false;  // The order of blocks, warps and lanes.
  // For tests of the executor: as if the kernel lacked this barrier, or asked for less memory.
  int ignored_barrier = -1;
  unsigned shared_shortfall = 0;
  bool shuffles_blocks = false;  // In another order for each launch.
};

struct grid {
  std::uint64_t blocks = 0;
  unsigned threads = 0;
  unsigned shared_bytes = 0;
};

// The limit that a launch breaks, or null. Each is the lower of CUDA's and HIP's.
const char* refusal_of(const grid& size);

// Shared memory starts as poison, and is an allocation of its exact size for ASan to guard. Throws
// if threads wait for others that never come.
void run_grid(const machine& on, const grid& size, const std::function<void()>& thread);

// What a kernel sees.
struct position {
  unsigned x = 0;
};
struct running_block {
  position thread{};
  position block{};
  std::byte* shared = nullptr;
  int warp_size = 0;
};
inline running_block current;

void wait_for_block();

// Every lane of the warp gives some words, and sees those of all, until its next exchange.
using lane_words = std::array<std::uint32_t, 6>;
const lane_words* exchange(const lane_words& own);

}  // namespace simt
