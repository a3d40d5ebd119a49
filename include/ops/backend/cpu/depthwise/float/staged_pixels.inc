// Lanes that span pixels, on a set without masked loads. Where a line of a tile would need a mask,
// its inputs are first copied to the stack, so the tile itself has only plain loads.

// Float i of each staged input is float `sources[i]` of the real one, or zero where that is not
// among the `chosen`. Padding rows are left out, as the tile skips them.
[[gnu::noinline]] inline void stage_line(const tile_line line, const std::int32_t* sources,
                                         int count, std::uint32_t chosen, floats* staged) {
  const auto* in = line.in;
  auto* to = reinterpret_cast<float*>(staged);
  for (std::uint32_t left = line.present; left != 0; left >>= 1, in += line.in_step, to += count) {
    if ((left & 1U) == 0) continue;
    const auto* const from = reinterpret_cast<const float*>(in);
    for (int first = 0; first < count; first += lanes) {
      floats v{};
#pragma GCC unroll 4
      for (int l = 0; l < lanes; ++l) {
        const std::int32_t source = sources[first + l];
        if (((chosen >> source) & 1U) != 0) v[l] = from[source];
      }
      store(to + first, v);
    }
  }
}

template <int Group, int Stride>
struct staged_adjacent_pixels : adjacent_pixels<Group, Stride>::unmasked {
  explicit staged_adjacent_pixels(const plane_set& planes)
      : adjacent_pixels<Group, Stride>::unmasked{adjacent_pixels<Group, Stride>(planes)} {}

  [[gnu::always_inline]] void stage(tile_line& line, index_t position, floats* staged) const {
    static constexpr std::int32_t in_order[]{0, 1, 2, 3, 4, 5, 6, 7};
    if (!rarely(position < 0 || position + (Stride * lanes) > this->row_positions)) return;
    stage_line(line, in_order, Stride * lanes,
               this->inside_row(position) | (this->inside_row(position + lanes) << lanes), staged);
    line.in = reinterpret_cast<const std::byte*>(staged);
    line.in_step = Stride * vector_bytes;
  }
};

template <int Group>
struct staged_picked_pixels : picked_pixels<Group> {
  using picked_pixels<Group>::picked_pixels;

  [[nodiscard]] const staged_picked_pixels& reader(index_t /*position*/) const { return *this; }
  static floats input(const std::byte* from, index_t offset) {
    return load_as<floats>(from + offset);
  }
  [[gnu::always_inline]] void stage(tile_line& line, index_t position, floats* staged) const {
    stage_line(line, reinterpret_cast<const std::int32_t*>(&this->sources), lanes,
               this->needed & this->inside_row(position), staged);
    line.in = reinterpret_cast<const std::byte*>(staged);
    line.in_step = vector_bytes;
  }
};

template <int Group, int Stride>
using adjacent_pixel_lanes = std::conditional_t<is_fallback, staged_adjacent_pixels<Group, Stride>,
                                                adjacent_pixels<Group, Stride>>;
template <int Group>
using picked_pixel_lanes =
    std::conditional_t<is_fallback, staged_picked_pixels<Group>, picked_pixels<Group>>;
