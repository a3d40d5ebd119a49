// Stands in for the few calls of the CUDA and HIP runtimes that the tests without a card reach. Its
// definitions take the place of the libraries' own. Device memory is the heap, and no kernel runs.
#pragma once

namespace testing {

struct runtime_double {
  // What it is told: a machine with two GPUs of compute capability 8.7.
  int current_device = 0;
  int error_for_code = 0;  // The answer to a question about a kernel.
  // What it has seen.
  int launches = 0;
};
inline runtime_double the_runtime;

}  // namespace testing
