// Random shapes for relayout and rotate.
#pragma once

#include <algorithm>
#include <array>

#include "support/property.hpp"

namespace testing {

// Tiny, around the sizes of tiles, or large enough for several tasks.
inline opkiln::shape pick_image_shape() {
  const index_t channels =
      one_in(2) ? pick_from(std::array{1, 2, 3, 3, 4, 8, 16, 64}) : pick(1, one_in(3) ? 140 : 20);
  const index_t pixels = (one_in(12) ? 150'000 : 8000) / channels;
  const index_t first = pick(1, std::min<index_t>(one_in(3) ? 8 : 300, pixels));
  const index_t second = pick(1, std::min<index_t>(one_in(3) ? 8 : 300, pixels / first));
  const index_t batch = one_in(4) ? pick(2, 3) : 1;
  return one_in(2) ? opkiln::shape{batch, channels, first, second}
                   : opkiln::shape{batch, channels, second, first};
}

}  // namespace testing
