// What a kernel type's `needs` gives.
#pragma once

#include <cstddef>

namespace opkiln {

/// Upper bounds on what the members of a plan with these names give.
struct memory_needs {
  std::size_t packed_bytes = 0;
  std::size_t workspace_bytes = 0;
  std::size_t plain_workspace_bytes = 0;
};

}  // namespace opkiln
