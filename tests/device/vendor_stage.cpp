// The stage of a real GPU. It is compiled once for each vendor.
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "device/stages.hpp"
#include "gpu/vendor.hpp"

#ifdef OPKILN_WITH_CUBLAS
#include <cublasLt.h>
#endif

namespace testing {
namespace {

class vendor_stage : public stage {
 public:
  [[nodiscard]] ops::memory space() const override { return ops::memory::device; }

  // The copy keeps its misalignment, and ends with its allocation for compute-sanitizer's sake.
  std::byte* place(std::span<std::byte> host) override {
    const std::size_t shift = reinterpret_cast<std::uintptr_t>(host.data()) % 256;
    const placed& made = placed_.emplace_back(host, vendor::array<std::byte>(shift + host.size()));
    vendor::copy(made.memory.data() + shift, host.data(), host.size());
    return made.memory.data() + shift;
  }

  void complete(ops::context& lent) override {
    lent.stream = stream().handle();
#ifdef OPKILN_WITH_CUBLAS
    static auto* const handle = [] {
      cublasLtHandle_t made = nullptr;
      if (cublasLtCreate(&made) != CUBLAS_STATUS_SUCCESS)
        throw std::runtime_error("cublasLtCreate failed");
      return made;
    }();
    lent.cublas = handle;
#endif
  }

  void finish() override {
    stream().wait();
    for (const auto& [host, memory] : placed_) {
      vendor::copy(host.data(), memory.data() + memory.size() - host.size(), host.size());
    }
    placed_.clear();
  }

 private:
  struct placed {
    std::span<std::byte> host;
    vendor::array<std::byte> memory;

    placed(std::span<std::byte> bytes, vendor::array<std::byte> copy)
        : host(bytes), memory(std::move(copy)) {}
  };

  static const vendor::stream& stream() {
    static const vendor::stream only;
    return only;
  }

  std::vector<placed> placed_;
};

}  // namespace

#ifdef __HIP_PLATFORM_AMD__
std::unique_ptr<stage> make_hip_stage() { return std::make_unique<vendor_stage>(); }
#else
std::unique_ptr<stage> make_cuda_stage() { return std::make_unique<vendor_stage>(); }
#endif

}  // namespace testing
