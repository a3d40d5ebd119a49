// One way to compute a workload, ready to be timed.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "operands.hpp"
#include "support/engine.hpp"

namespace bench {

enum class side : std::uint8_t {
  ours,
  ours_fixed,  // With the window and stride in the kernel's type.
  peer,
  nchw_peer,  // Takes and gives NCHW. It is also a peer.
  copy,       // Moves the compulsory bytes and computes nothing.
};

struct candidate {
  std::string name;  // For ours, the layout.
  side kind;
  std::function<void()> run;
  std::function<std::vector<float>()> result{};  // In NCHW order.
  bool reads_unsigned = false;                   // It computes `operands::made_unsigned()`.
  double microseconds = 0;
  std::function<void()> plan{};  // For ours: makes the plan again.
  std::size_t workspace_bytes = 0;
};
using candidates = std::vector<candidate>;

struct conditions {
  int threads = 1;
  testing::engine isa = testing::engine::portable;
};

// Each makes its plans and packs its weights beforehand.
void add_ours(const operands& given, const conditions& held, candidates& all);
void add_onednn_convolutions(const operands& given, candidates& all);
void add_onednn_local(const operands& given, candidates& all);
void add_onednn_reorder(const operands& given, candidates& all);
void add_opencv(const operands& given, candidates& all);
void add_copy(const operands& given, const conditions& held, candidates& all);

// Measured once, with nothing but independent products in registers.
double peak_multiplications_per_microsecond(const conditions& held, bool quantized);

// Sets the threads and, unless `limit_isa` is false, the instruction set. Gives the version.
std::string set_up_onednn(const conditions& held, bool limit_isa);
std::string set_up_opencv(const conditions& held);

}  // namespace bench
