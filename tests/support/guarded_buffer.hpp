// Memory in which a stray access faults.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace testing {

// As a float, a half or a bfloat these bytes are NaN, so reading one spoils a result.
inline constexpr std::byte poison{0xFF};

// Which end of a buffer touches an inaccessible page. `neither` leaves it `shift` bytes into a
// page.
enum class guard : std::uint8_t { end, start, neither };

// Poisoned bytes between two inaccessible pages. Under AddressSanitizer the slack is poisoned for
// it too. OPKILN_NO_GUARD_PAGES=1 leaves the pages readable, for emulators that fault on the lanes
// that a masked load leaves out.
class guarded_buffer {
 public:
  explicit guarded_buffer(std::size_t size = 0, guard side = guard::end, std::size_t shift = 0);

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  [[nodiscard]] std::byte* data() const { return bytes_.data(); }
  // False if anything was written between the buffer and its guard pages.
  [[nodiscard]] bool slack_is_intact() const;

 private:
  struct unmap {
    std::size_t size;
    void operator()(std::byte* mapping) const;
  };

  std::unique_ptr<std::byte, unmap> mapping_;
  std::span<std::byte> accessible_;
  std::span<std::byte> bytes_;
};

}  // namespace testing
