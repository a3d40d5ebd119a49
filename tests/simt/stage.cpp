// The executor as a stage of the tests.
#include <cstddef>
#include <memory>
#include <span>

#include "device/stages.hpp"
#include "simt/stream.hpp"

namespace simt {
namespace {

class simt_stage : public testing::stage {
 public:
  explicit simt_stage(const machine& on) : stream_(on) {}

  [[nodiscard]] ops::memory space() const override { return ops::memory::device; }
  std::byte* place(std::span<std::byte> host) override {
    stream_.close_memory(host);
    return host.data();
  }
  void complete(ops::context& resources) override {
    resources.stream = &stream_;
    resources.cublas = &stream_;  // The double takes any handle.
  }
  void finish() override { stream_.wait(); }

 private:
  stream stream_;
};

}  // namespace
}  // namespace simt

// Two of the four machines shuffle their blocks, one has them in order, and one in reverse.
std::unique_ptr<testing::stage> testing::make_simt_stage(int warp_size, bool reversed) {
  return std::make_unique<simt::simt_stage>(
      simt::machine{.warp_size = warp_size,
                    .reversed = reversed,
                    .shuffles_blocks = reversed == (warp_size == 32)});
}
