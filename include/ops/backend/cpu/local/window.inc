// Where the local layer's windows and their weights lie.

// One axis of one window, cut to the image.
struct clipped_window {
  interval inputs;
  index_t first_tap;  // The one that reads the first of those inputs.
  index_t tap_step;

  clipped_window(index_t origin, index_t taps, index_t extent, bool flip)
      : tap_step(flip ? -1 : 1) {
    const interval inside = steps_inside(origin, 1, taps, extent);
    inputs = {origin + inside.first, origin + inside.last};
    first_tap = flip ? taps - 1 - inside.first : inside.first;
  }
};

struct local_geometry : conv_geometry {
  index_t inputs;  // Channels of one group.
  index_t outputs;

  constexpr explicit local_geometry(const conv_geometry& g)
      : conv_geometry(g), inputs(g.group_inputs()), outputs(g.group_outputs()) {}

  [[nodiscard]] clipped_window rows_of(index_t y) const {
    return {(y * stride.h) - pad.top, window.h, input.h, flip};
  }
  [[nodiscard]] clipped_window columns_of(index_t x) const {
    return {(x * stride.w) - pad.left, window.w, input.w, flip};
  }
  // Those of some outputs of a row whose windows have all their columns.
  [[nodiscard]] interval clear_columns(interval xs) const {
    const interval clear = steps_inside(-pad.left, stride.w, output.w, input.w + 1 - window.w);
    return {bounded(clear.first, xs.first, xs.last), bounded(clear.last, xs.first, xs.last)};
  }
  // The inputs that some outputs of one row read.
  [[nodiscard]] patch inputs_of(index_t y, interval xs) const {
    const interval rows = rows_of(y).inputs;
    const index_t left = bounded((xs.first * stride.w) - pad.left, 0, input.w);
    const index_t right = bounded(((xs.last - 1) * stride.w) - pad.left + window.w, 0, input.w);
    return {0, 0, rows.first, left, 0, rows.size(), right - left};
  }
  // The most pixels of those, for `count` outputs.
  [[nodiscard]] constexpr checked pixels_read(index_t count) const {
    return checked(lesser(window.h, input.h)) *
           lesser(((count - 1) * stride.w) + window.w, input.w);
  }

  // In the filter, the first of the group's outputs for one tap.
  [[nodiscard]] index_t weight(index_t group, size2 position, index_t channel, size2 tap) const {
    const index_t place = (((group * output.h) + position.h) * output.w) + position.w;
    return ((((((place * inputs) + channel) * window.h) + tap.h) * window.w) + tap.w) * outputs;
  }
};

// The pitch of staged pixels. Halves are widened a vector at a time, which for fewer channels runs
// into the next pixel before that is written.
constexpr index_t pitch_for(index_t channels) {
  return channels < lanes ? channels : round_up(channels, lanes);
}

// Lane l of the result is the sum of lanes l, l + apart... of `v`, `count` of them: a power of two.
inline floats fold_lanes(floats v, index_t apart, index_t count) {
  for (count /= 2; count > 0; count /= 2) {
    v += permute(v, (lane_numbers() + static_cast<std::int32_t>(count * apart)) & (lanes - 1));
  }
  return v;
}

// Packed f32 pixels in scratch, under the coordinates of the patch that they hold.
inline tensor staged_as(float* first, const patch& part, const strides& step) {
  tensor made{};
  made.bits = 32;
  made.channels_last = true;
  made.size.c = part.channels;
  made.step = step;
  // As a number, because element (0, 0, 0, 0) may lie far outside the scratch.
  const auto origin = static_cast<std::uintptr_t>(4 * made.offset(part.n, part.c, part.y, part.x));
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  made.data = reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(first) - origin);
  return made;
}
