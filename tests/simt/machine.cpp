// What `./dev emulate` adds to a model's library: a default stream, on a machine of its choice.
#include <optional>

#include "simt/stream.hpp"

namespace {

simt::stream& renewed(const simt::machine& on) {
  static std::optional<simt::stream> only;
  return only.emplace(on);
}

// NOLINTNEXTLINE(cert-err58-cpp, bugprone-throwing-static-initialization)
const bool has_default = (simt::stream::default_one = &renewed({})) != nullptr;

}  // namespace

extern "C" {

void simt_use_machine(int warp_size, bool reversed, bool shuffles_blocks) {
  simt::stream::default_one =
      &renewed({.warp_size = warp_size, .reversed = reversed, .shuffles_blocks = shuffles_blocks});
}

void* simt_other_stream() {
  static simt::stream other;
  return &other;
}

// Since the machine was chosen.
int simt_launches() { return has_default ? simt::stream::default_one->launches : 0; }
}
