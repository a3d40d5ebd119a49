#include "simt/stream.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <stdexcept>
#include <utility>

#include "device/stages.hpp"

namespace simt {
namespace {

bool protect(std::span<std::byte> bytes, int access) {
  const std::size_t before = reinterpret_cast<std::uintptr_t>(bytes.data()) % sysconf(_SC_PAGESIZE);
  return mprotect(bytes.data() - before, before + bytes.size(), access) == 0;
}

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

stream& stream::of(opkiln::stream_ref handle) {
  if (handle.handle == nullptr) throw std::runtime_error("work was queued on the default stream");
  return *static_cast<stream*>(handle.handle);
}

void stream::close_memory(std::span<std::byte> bytes) {
  if (bytes.empty()) return;
  if (!protect(bytes, PROT_NONE)) throw std::runtime_error("mprotect failed");
  closed_.push_back(bytes);
}

void stream::open_memory() noexcept {
  for (const std::span<std::byte> each : std::exchange(closed_, {}))
    protect(each, PROT_READ | PROT_WRITE);
}

void stream::wait() {
  open_memory();
  for (const std::function<void()>& work : std::exchange(queued_, {})) work();
}

}  // namespace simt

std::unique_ptr<testing::stage> testing::make_simt_stage(int warp_size, bool reversed) {
  return std::make_unique<simt::simt_stage>(simt::machine{warp_size, reversed});
}
