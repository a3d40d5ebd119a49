// Covering planes with depthwise tiles, and choosing the tile for a window.

[[gnu::noinline]] inline void store_partial_tile(const void* sums, strided to, index_t outputs,
                                                 index_t lanes_stored) {
  for (index_t i = 0; i < outputs; ++i) {
    store_bytes(to.data + (i * to.step), static_cast<const words*>(sums)[i], 4 * lanes_stored);
  }
}

template <int Tile>
[[gnu::always_inline]] inline void prefetch_tile(const plane_set& planes, const track& along,
                                                 index_t output, const tile_place& at) {
  const std::byte* in =
      at.in + ((along.origin + (output * along.stride) + (along.taps / 2)) * along.in_step);
  for (index_t i = Tile * along.stride; i > 0; --i, in += along.in_step)
    __builtin_prefetch(in + planes.src_ahead);
}

template <class Window, int Tile, class Lanes>
[[gnu::always_inline]] inline void run_tiles(const plane_set& planes, const Lanes& form,
                                             const track& along, index_t vectors, index_t output,
                                             const tile_place& row) {
  for (index_t v = 0; v < vectors; ++v) {
    tile_place at = row;
    form.enter_vector(planes, v, at);
    if constexpr (Lanes::tiles_go_down) prefetch_tile<Tile>(planes, along, output, at);
    typename Lanes::vector sums[Tile];
    const auto start = Lanes::weight(at.start);
#pragma GCC unroll 16
    for (int i = 0; i < Tile; ++i) sums[i] = start;
    if constexpr (!has_free_masks && !Window::takes_short_tracks &&
                  requires { typename Lanes::unmasked; }) {
      if (form.can_go_unmasked(at)) {
        Window::add(sums, typename Lanes::unmasked{form}, along, output, at);
      } else {
        Window::add(sums, form, along, output, at);
      }
    } else {
      Window::add(sums, form, along, output, at);
    }
    planes.bounds(sums);

    std::byte* out = at.out + (output * along.out_step);
    if (form.lanes_stored() == lanes && (!Window::takes_short_tracks || along.outputs >= Tile)) {
#pragma GCC unroll 16
      for (int i = 0; i < Tile; ++i, out = opaque(out + along.out_step)) store_whole(out, sums[i]);
    } else {
      typename Lanes::vector spilled[Tile];
#pragma GCC unroll 16
      for (int i = 0; i < Tile; ++i) spilled[i] = sums[i];
      store_partial_tile(spilled, {out, along.out_step}, lesser(along.outputs, Tile),
                         form.lanes_stored());
    }
  }
}

// The last tile of a track overlaps its neighbour. Arguments come by value: no store aliases those.
template <class Window, class Lanes>
[[gnu::noinline]] void sweep_track(const plane_set planes, const Lanes& given, const track along) {
  const Lanes form = given;
  const index_t vectors = form.vectors(planes);
  tile_place plane = first_plane(planes);
  for (index_t p = 0; p < planes.count; ++p, next_plane(planes, form, plane)) {
    for (index_t y = 0; y < form.rows(planes); ++y) {
      tile_place row = plane;
      form.enter_row(planes, y, row);
      index_t next = 0;
      if constexpr (Window::has_wide_tile && !Lanes::tiles_go_down && pieces > 1) {
        for (; along.outputs >= wide_tile && along.outputs - next > narrow_tile;
             next += wide_tile) {
          run_tiles<Window, wide_tile>(planes, form, along, vectors,
                                       lesser(next, along.outputs - wide_tile), row);
        }
      }
      for (; next < along.outputs; next += narrow_tile) {
        run_tiles<Window, narrow_tile>(planes, form, along, vectors,
                                       bounded(along.outputs - narrow_tile, 0, next), row);
      }
    }
  }
}

// The tiles that a kernel is compiled with. `Taps` and `Stride` are 0 unless its type fixes them.
// `LongPixels` are those of NHWC, where rolling along a row would use each cache line only in part.
template <int Taps, int Stride, bool HasFixedTiles = true, bool LongPixels = false>
struct window_choice {
  template <int TileStride, class Lanes>
  static bool roll_if_suited(const plane_set& planes, const Lanes& form, const track& along) {
    if constexpr (HasFixedTiles && (Taps == 0 || Taps == 3) &&
                  (Stride == 0 || Stride == TileStride)) {
      if (can_roll<TileStride>(planes, along)) {
        roll_planes<TileStride>(planes, form, along);
        return true;
      }
    }
    return false;
  }

  template <int TileTaps, int TileStride, class Lanes>
  static bool sweep_if_suited(const plane_set& planes, const Lanes& form, const track& along) {
    if constexpr (HasFixedTiles && (Taps == 0 || Taps == TileTaps) &&
                  (Stride == 0 || Stride == TileStride)) {
      if (fixed_window<TileTaps, TileStride>::suits(along)) {
        sweep_track<fixed_window<TileTaps, TileStride>>(planes, form, along);
        return true;
      }
    }
    return false;
  }

  template <class Lanes>
  static void sweep(const plane_set& planes, const Lanes& form, const track& along) {
    if constexpr (LongPixels) {
      if (sweep_if_suited<3, 1>(planes, form, along) || sweep_if_suited<3, 2>(planes, form, along))
        return;
    }
    if (roll_if_suited<1>(planes, form, along) || roll_if_suited<2>(planes, form, along) ||
        sweep_if_suited<5, 1>(planes, form, along) || sweep_if_suited<5, 2>(planes, form, along) ||
        sweep_if_suited<7, 1>(planes, form, along)) {
      return;
    }
    constexpr int longest = Taps == 0 ? longest_chunk : lesser(Taps, longest_chunk);
    sweep_track<any_window<longest>>(planes, form, along);
  }
};

// Dilation along the tiles' axis splits the outputs into tracks that have none.
template <class Choice, class Lanes>
[[gnu::noinline]] void sweep(plane_set planes, const Lanes& form) {
  const window_axis& axis = Lanes::tiles_go_down ? planes.down : planes.across;
  const index_t in_step = Lanes::tiles_go_down ? planes.src_step.row : planes.src_step.pixel;
  const index_t out_step = Lanes::tiles_go_down ? planes.dst_step.row : planes.dst_step.pixel;
  const std::byte* const src = planes.src;
  const index_t period = axis.period();
  for (index_t i = 0; i < lesser(period, axis.outputs); ++i, planes.dst += out_step) {
    const auto [part, first_input] = axis.undilated(i);
    planes.src = src + (first_input * in_step);
    Choice::sweep(planes, form,
                  {part.outputs, part.inputs, part.origin, part.stride, part.taps,
                   in_step * axis.dilation, out_step * period});
  }
}
