// The stage of a real GPU. It is compiled once for each vendor.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "device/stages.hpp"
#include "gpu/vendor.hpp"
#include "support/guarded_buffer.hpp"
#include "support/property.hpp"

#ifdef OPKILN_WITH_CUBLAS
#include <cublasLt.h>
#endif

namespace testing {
namespace {

// A device has no guard pages, so each buffer lies between margins of poison. They would hide a
// stray read from compute-sanitizer, for which OPKILN_NO_DEVICE_MARGINS=1 leaves them out.
std::size_t margin_bytes() {
  static const std::size_t bytes = setting("OPKILN_NO_DEVICE_MARGINS", "").empty() ? 4096 : 0;
  return bytes;
}

// A copy on the device, with the misalignment of the original.
class device_copy {
 public:
  explicit device_copy(std::span<std::byte> host)
      : host_(host),
        before_(margin_bytes() + (reinterpret_cast<std::uintptr_t>(host.data()) % 256)),
        memory_(before_ + host.size() + margin_bytes()) {
    const std::vector<std::byte> margin(before_, poison);
    vendor::copy(memory_.data(), margin.data(), before_);
    vendor::copy(data(), host.data(), host.size());
    vendor::copy(data() + host.size(), margin.data(), margin_bytes());
  }

  [[nodiscard]] std::byte* data() const { return memory_.data() + before_; }

  void bring_back() const {
    vendor::copy(host_.data(), data(), host_.size());
    require_poison("before", memory_.data(), before_);
    require_poison("after", data() + host_.size(), margin_bytes());
  }

 private:
  void require_poison(const std::string& side, const std::byte* first, std::size_t bytes) const {
    std::vector<std::byte> margin(bytes);
    vendor::copy(margin.data(), first, bytes);
    if (std::ranges::all_of(margin, [](std::byte each) { return each == poison; })) return;
    fail("wrote " + side + " a buffer of " + std::to_string(host_.size()) + " bytes on the device");
  }

  std::span<std::byte> host_;
  std::size_t before_;
  vendor::array<std::byte> memory_;
};

class vendor_stage : public stage {
 public:
  [[nodiscard]] ops::memory space() const override { return ops::memory::device; }

  std::byte* place(std::span<std::byte> host) override { return placed_.emplace_back(host).data(); }

  void complete(ops::context& resources) override {
    resources.stream = stream().handle();
#ifdef OPKILN_WITH_CUBLAS
    static auto* const handle = [] {
      cublasLtHandle_t made = nullptr;
      if (cublasLtCreate(&made) != CUBLAS_STATUS_SUCCESS)
        throw std::runtime_error("cublasLtCreate failed");
      return made;
    }();
    resources.cublas = handle;
#endif
  }

  void finish() override {
    stream().wait();
    for (const device_copy& each : std::exchange(placed_, {})) each.bring_back();
  }

 private:
  static const vendor::stream& stream() {
    static const vendor::stream only;
    return only;
  }

  std::vector<device_copy> placed_;
};

}  // namespace

#ifdef __HIP_PLATFORM_AMD__
std::unique_ptr<stage> make_hip_stage() { return std::make_unique<vendor_stage>(); }
#else
std::unique_ptr<stage> make_cuda_stage() { return std::make_unique<vendor_stage>(); }
#endif

}  // namespace testing
