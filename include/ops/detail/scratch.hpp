// Heap scratch for the one-call forms, the only code in the library that allocates.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

#include <ops/context.hpp>
#include <ops/detail/integer.hpp>
#include <ops/status.hpp>

namespace opkiln::detail {

// Calls `run(context)` with a workspace of `bytes`.
template <class Run>
status with_scratch(std::size_t bytes, executor_ref threads, const Run& run) {
  if (bytes == 0) return run(context{{}, threads});
  const bool plausible = bytes <= static_cast<std::size_t>(checked::limit);
  // NOLINTNEXTLINE(*-avoid-c-arrays): std::vector would throw, and would clear the bytes.
  const std::unique_ptr<std::byte[]> owned(plausible ? new (std::nothrow) std::byte[bytes]
                                                     : nullptr);
  if (owned == nullptr) {
    return {errc::out_of_memory, "could not allocate {} bytes of scratch", {bytes}};
  }
  return run(context{{owned.get(), bytes}, threads});
}

}  // namespace opkiln::detail
