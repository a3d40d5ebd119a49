// A write on the device beside any buffer of a call fails its test. It runs on a card, and on the
// double of the runtime.
#include <doctest/doctest.h>

#include <cstddef>
#include <vector>

#include "device/stages.hpp"
#include "gpu/vendor.hpp"

namespace {

constexpr std::ptrdiff_t size = 100;

// Writes one byte of a workspace, or beside it, and gives the workspace as it comes back.
std::vector<std::byte> write_at(std::ptrdiff_t offset) {
  std::vector<std::byte> workspace(size);
  const auto on = testing::make_cuda_stage();
  const ops::context resources = on->lend(workspace);
  vendor::check(cudaMemsetAsync(resources.workspace.data() + offset, 7, 1,
                                static_cast<cudaStream_t>(resources.stream.handle)));
  on->finish();
  return workspace;
}

}  // namespace

TEST_CASE("a planted overrun on the device is caught" * doctest::test_suite("cuda")) {
  CHECK(write_at(0).front() == std::byte{7});
  CHECK(write_at(size - 1).back() == std::byte{7});
  CHECK_THROWS_WITH(write_at(size), "wrote after a buffer of 100 bytes on the device");
  CHECK_THROWS_WITH(write_at(size + 4095), "wrote after a buffer of 100 bytes on the device");
  CHECK_THROWS_WITH(write_at(-1), "wrote before a buffer of 100 bytes on the device");
  CHECK_THROWS_WITH(write_at(-4096), "wrote before a buffer of 100 bytes on the device");
}
