// Choosing the depthwise tile for a window, and covering planes with it.

// A tile for one length of window along its axis, and one stride.
struct window_tile {
  int taps;
  int stride;
  bool rolls;  // The 3x3 window with all its weights in registers. The others slide.
};

// The first that suits is taken.
inline constexpr window_tile window_tiles[]{
    {3, 1, false}, {3, 2, false},  // Only in NHWC, where rolling uses each cache line in part.
    {3, 1, true},  {3, 2, true},  {5, 1, false},
    {5, 2, false}, {7, 1, false}, {4, 2, false},  // Only along rows.
};
inline constexpr int general_window = sizeof window_tiles / sizeof(window_tile);

// The tiles that one kind of lanes can reach. Without any, there are no such lanes.
struct window_schedule {
  std::uint8_t tiles = 0;  // Bit i stands for `window_tiles[i]`.
  general_form general{};
  bool has_few_taps = false;   // Plain loops, for floats along rows.
  bool has_lone_rows = false;  // Rolled along rows, but not in pairs.
  bool fetches_rows = false;   // Rolled pairs do, where the tensors outgrow the caches.
  bool is_dilated = false;     // Along the tiles' axis.
  // If not 0, the sliding tiles take only dense rows, and have these lengths of a `row_tiling`.
  std::uint8_t dense_lengths = 0;
  std::uint8_t dense_block = 0;
  bool has_doubled_rows = false;  // For the gradient of a 3x3 window at stride 2.

  [[nodiscard]] constexpr bool has_tile(int i) const { return ((tiles >> i) & 1) != 0; }
  constexpr explicit operator bool() const {
    return tiles != 0 || general.chunk != 0 || has_few_taps;
  }
};

// Where the lanes come from, which decides the tiles that are worth having.
enum class lane_kind : std::uint8_t { channels, long_pixels, staged_codes, pixels, picked_pixels };

// `taps` and `stride` are along the tiles' axis, and 0 unless the kernel's type fixes them.
constexpr general_form general_form_for(lane_kind kind, int taps, int stride) {
  // A type that fixes a 3x3 window leaves only odd paddings to this tile.
  if (taps == 3 && (stride == 1 || stride == 2)) return {1, rarest_tile};
  if (kind == lane_kind::picked_pixels)
    return taps == 0 ? general_form{3, narrow_tile} : general_form{1, rarest_tile};
  const auto chunk =
      static_cast<std::uint8_t>(taps == 0 ? longest_chunk : lesser(taps, longest_chunk));
  if (kind != lane_kind::pixels) return {chunk, general_tile, true};
  if (stride != 2) return {chunk, general_tile, false, chunk > 4};
  // Loads and shuffles set the pace, and each chunk has only every second tap.
  return {static_cast<std::uint8_t>(lesser(chunk, 4)), narrow_tile};
}

constexpr window_schedule every_window(lane_kind kind, int taps, int stride) {
  const bool goes_down = kind >= lane_kind::pixels;
  const bool has_tiles = kind != lane_kind::staged_codes && kind != lane_kind::picked_pixels;
  window_schedule all{.has_lone_rows = true, .fetches_rows = !goes_down, .is_dilated = true};
  for (int i = 0; has_tiles && i < general_window; ++i) {
    const window_tile& tile = window_tiles[i];
    const bool fits = (taps == 0 || taps == tile.taps) && (stride == 0 || stride == tile.stride);
    // Rolling reads three lines at once, which cannot be staged.
    const bool can_roll = !(goes_down && is_fallback);
    const bool is_of_use = tile.taps != 3 ? tile.taps != 4 || !goes_down
                           : tile.rolls   ? can_roll
                                          : kind == lane_kind::long_pixels || !can_roll;
    if (fits && is_of_use) all.tiles |= 1U << i;
  }
  all.general = general_form_for(kind, taps, stride);
  all.has_few_taps = taps != 3 && taps <= few_taps && kind <= lane_kind::long_pixels;
  return all;
}

// Which of the tiles `among` takes a track, or `general_window`. `along` is the track without its
// dilation. Sliding tiles need the steps that they were made for, and at most half of a window in
// the padding.
constexpr int tile_for(const window_schedule& among, const window_axis& along, bool can_roll,
                       bool has_usual_steps) {
  const index_t end = along.origin + along.reach(along.outputs);
  const bool can_slide = has_usual_steps && along.outputs >= narrow_tile &&
                         along.origin >= -(along.taps / 2) && end - along.inputs <= along.taps / 2;
#pragma GCC unroll 8
  for (int i = 0; i < general_window; ++i) {
    const window_tile& tile = window_tiles[i];
    if (among.has_tile(i) && along.taps == tile.taps && along.stride == tile.stride &&
        (tile.rolls ? can_roll : can_slide)) {
      return i;
    }
  }
  return general_window;
}

// Those of the `possible` tiles that `sweep` takes on a forward pass over these axes. Pixels of
// several vectors are rolled a few rows at a time.
constexpr window_schedule choose_windows(const window_schedule& possible, const window_axis& down,
                                         const window_axis& across, bool goes_down,
                                         bool is_one_vector) {
  if (possible.has_few_taps && down.taps * across.taps <= few_taps) return {.has_few_taps = true};
  const window_axis& axis = goes_down ? down : across;
  if (axis.period() > 64) return possible;  // Too many tracks for a compiler to try.
  const bool can_roll = down.is_centred_triple() && across.is_centred_triple();
  const bool goes_in_pairs = is_one_vector && down.stride == across.stride && down.dilation == 1 &&
                             across.dilation == 1 && down.clear_of_padding().size() % 2 == 0;
  window_schedule chosen{.has_lone_rows = !goes_in_pairs,
                         .fetches_rows = possible.fetches_rows,
                         .is_dilated = axis.dilation != 1};
  for (index_t i = 0; i < lesser(axis.period(), axis.outputs); ++i) {
    const window_axis along = axis.undilated(i).axis;
    const bool is_dense = possible.dense_lengths != 0;
    const int tile = tile_for(possible, along, can_roll, !is_dense || axis.dilation == 1);
    if (tile == general_window) {
      chosen.general = possible.general;
      continue;
    }
    chosen.tiles |= 1U << tile;
    if (is_dense && !window_tiles[tile].rolls) {
      const row_tiling row(along.outputs, row_tiling::longest(along.stride));
      return {.tiles = chosen.tiles,
              .dense_lengths = row.lengths(),
              .dense_block = possible.dense_block};
    }
  }
  return chosen;
}

template <window_schedule Windows, int Tile = 0, class Lanes>
[[gnu::always_inline]] inline void sweep_with(int tile, const plane_set& planes, const Lanes& form,
                                              const track& along) {
  if constexpr (Tile < general_window) {
    if constexpr (Windows.has_tile(Tile)) {
      constexpr window_tile own = window_tiles[Tile];
      if (tile == Tile) {
        if constexpr (own.rolls && Windows.has_lone_rows && !Lanes::tiles_go_down) {
          return roll_planes<own.stride, Windows.fetches_rows>(
              planes, form, along, &roll_rows<own.stride, 3, 1, false, Lanes>);
        } else if constexpr (own.rolls) {
          return roll_planes<own.stride, Windows.fetches_rows>(planes, form, along,
                                                               row_roller<Lanes>{});
        } else if constexpr (Windows.dense_lengths != 0) {
          return sweep_dense_rows<own.taps, own.stride, Windows.dense_lengths>(
              planes, dense_lanes<Windows.dense_block, Lanes>{form}, along);
        } else {
          return sweep_track<fixed_window<own.taps, own.stride>>(planes, form, along);
        }
      }
    }
    sweep_with<Windows, Tile + 1>(tile, planes, form, along);
  } else if constexpr (Windows.general.chunk != 0) {
    sweep_track<any_window<Windows.general>>(planes, form, along);
  } else {
    left_schedule();
  }
}

// Dilation along the tiles' axis splits the outputs into tracks that have none.
template <window_schedule Windows, class Lanes>
[[gnu::noinline]] void sweep(plane_set& planes, const Lanes& form) {
  constexpr bool down = Lanes::tiles_go_down;
  if constexpr (Windows.has_doubled_rows) {
    if (planes.is_doubled) return sum_doubled_rows(planes, form);
  }
  if constexpr (Windows.has_few_taps) {
    if (planes.down.taps * planes.across.taps <= few_taps) return sum_few_taps(planes, form);
  }
  const window_axis& axis = down ? planes.down : planes.across;
  const index_t in_step = down ? planes.src_step.row : planes.src_step.pixel;
  const index_t out_step = down ? planes.dst_step.row : planes.dst_step.pixel;
  const index_t tap_step = down ? planes.tap_step.h : planes.tap_step.w;
  const index_t line_weights = down ? planes.tap_step.w : planes.tap_step.h;
  const bool can_roll = planes.down.is_centred_triple() && planes.across.is_centred_triple();
  const std::byte* const src = planes.src;
  std::byte* const dst = planes.dst;
  const index_t dilation = Windows.is_dilated ? axis.dilation : 1;
  const index_t period = Windows.is_dilated ? axis.period() : 1;
  const index_t tracks = Windows.is_dilated ? lesser(period, axis.outputs) : 1;
  const index_t dense_step = 4 * index_t{Windows.dense_block};
  const bool has_usual_steps =
      tap_step == Lanes::weight_bytes &&
      (dense_step == 0 || (dilation == 1 && in_step == dense_step && out_step == dense_step));
  for (index_t i = 0; i < tracks; ++i, planes.dst += out_step) {
    const auto [part, first_input] =
        Windows.is_dilated ? axis.undilated(i) : window_axis::sampled{axis, 0};
    planes.src = src + (first_input * in_step);
    sweep_with<Windows>(tile_for(Windows, part, can_roll, has_usual_steps), planes, form,
                        {part.outputs, part.inputs, part.origin, part.stride, part.taps,
                         in_step * dilation, out_step * period, tap_step, line_weights});
  }
  planes.src = src;
  planes.dst = dst;
}
