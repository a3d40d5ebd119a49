// What the caller lends to one run.
#pragma once

#include <cstddef>
#include <span>

#include <ops/executor.hpp>

namespace opkiln {

/// Scratch memory and threads. Runs that overlap in time need a workspace each.
struct context {
  /// At least the plan's `workspace_bytes(executor.workers())`. Any alignment and content.
  std::span<std::byte> workspace{};
  executor_ref executor{};
};

}  // namespace opkiln
