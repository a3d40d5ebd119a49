// Covering planes with depthwise tiles.

[[gnu::noinline]] inline void store_partial_tile(const floats* sums, strided to, index_t outputs,
                                                 index_t lanes_stored) {
  for (index_t i = 0; i < outputs; ++i) {
    store_bytes(to.data + (i * to.step), as<words>(sums[i]), 4 * lanes_stored);
  }
}

template <class Lanes, int Tile>
[[gnu::always_inline]] inline void store_tile(typename Lanes::vector (&sums)[Tile],
                                              const Lanes& form, strided to, index_t outputs) {
  if constexpr (Lanes::tiles_go_down) {
#pragma GCC unroll 16
    for (floats& sum : sums) sum = form.in_pixel_order(sum);
    if (form.stored < lanes) {
      floats spilled[Tile];
#pragma GCC unroll 16
      for (int i = 0; i < Tile; ++i) spilled[i] = sums[i];
      return store_partial_tile(spilled, to, outputs, form.stored);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < Tile; ++i, to.data = opaque(to.data + to.step)) {
    if (i == outputs) break;
    if constexpr (Lanes::tiles_go_down) {
      store_whole(to.data, sums[i]);
    } else {
      form.write(to.data, sums[i]);
    }
  }
}

// Hardware does not foresee a walk down a column.
inline void prefetch_column(const plane_set& planes, const track& along, interval outputs,
                            const tile_place& at) {
  const std::byte* in =
      at.in + ((along.origin + (outputs.first * along.stride) + (along.taps / 2)) * along.in_step);
  for (index_t i = outputs.size() * along.stride; i > 0; --i, in += along.in_step)
    __builtin_prefetch(in + planes.src_ahead);
}

// Hardware does not foresee a walk that takes a part of each long pixel in turn. So each vector's
// tile fetches its share of what the tiles further on write, and of the rows that they are the
// first to read.
class pixel_prefetcher {
 public:
  pixel_prefetcher(const plane_set& planes, const track& along, interval outputs,
                   const tile_place& row, index_t line_step, index_t bytes_each)
      : in_(row.in + ((row.lines - 1) * line_step) +
            (((outputs.last * along.stride) + along.taps) * along.in_step)),
        out_(row.out + (outputs.last * along.out_step)),
        row_above_(planes.down.stride > 1 ? line_step : 0),
        share_(bytes_each * outputs.size()) {}

  [[gnu::always_inline]] void operator()() {
    for (const std::byte* const end = out_ + share_; out_ < end; out_ += cache_line) {
      __builtin_prefetch(out_, 1);
      __builtin_prefetch(in_);
      in_ += cache_line;
      if (row_above_ == 0) continue;
      __builtin_prefetch(in_);
      __builtin_prefetch(in_ - row_above_);
      __builtin_prefetch(in_ - row_above_ - cache_line);
      in_ += cache_line;
    }
  }

 private:
  const std::byte* in_;
  const std::byte* out_;
  index_t row_above_;
  index_t share_;
};

template <class Window, int Tile, class Lanes>
[[gnu::always_inline]] inline void run_tiles(const plane_set& planes, const Lanes& form,
                                             const track& along, index_t vectors, interval outputs,
                                             const tile_place& row) {
  pixel_prefetcher prefetch_pixels(planes, along, outputs, row, form.line_step,
                                   lanes * Lanes::element_bytes);
  for (index_t v = 0; v < vectors; ++v) {
    tile_place at = row;
    form.enter_vector(planes, v, at);
    if constexpr (Lanes::tiles_go_down) {
      prefetch_column(planes, along, outputs, at);
    } else if (planes.is_beyond_caches) {
      prefetch_pixels();
    }
    typename Lanes::vector sums[Tile];
    const auto start = Lanes::weight(at.start);
#pragma GCC unroll 16
    for (int i = 0; i < Tile; ++i) sums[i] = start;
    if constexpr (!has_free_masks && Window::is_fixed && requires { form.can_go_unmasked(at); }) {
      if (form.can_go_unmasked(at)) {
        Window::add(sums, typename Lanes::unmasked{form}, along, outputs, at);
      } else {
        Window::add(sums, form, along, outputs, at);
      }
    } else {
      Window::add(sums, form, along, outputs, at);
    }
    (*opaque_here(&planes.bounds))(sums);  // Else the bounds take two registers throughout.
    store_tile(sums, form, {at.out + (outputs.first * along.out_step), along.out_step},
               Window::is_fixed ? Tile : outputs.size());
  }
}

template <class Window, class Lanes>
[[gnu::always_inline]] inline void run_row(const plane_set& planes, const Lanes& form,
                                           const track& along, index_t vectors,
                                           const tile_place& row) {
  index_t next = 0;
  if constexpr (Window::is_fixed) {
    // The last tile overlaps its neighbour.
    if constexpr (Window::has_wide_tile && !Lanes::tiles_go_down && !is_fallback) {
      for (; along.outputs >= wide_tile &&
             (registers >= 32 || (along.outputs - next) % narrow_tile != 0) &&
             along.outputs - next > narrow_tile;
           next += wide_tile) {
        const index_t first = lesser(next, along.outputs - wide_tile);
        run_tiles<Window, wide_tile>(planes, form, along, vectors, {first, first + wide_tile}, row);
      }
    }
    for (; next < along.outputs; next += narrow_tile) {
      const index_t first = lesser(next, along.outputs - narrow_tile);
      run_tiles<Window, narrow_tile>(planes, form, along, vectors, {first, first + narrow_tile},
                                     row);
    }
  } else {
    constexpr int tile =
        lesser(Window::longest_tile, registers - longest_chunk - 2 - Lanes::temporaries);
    constexpr bool has_narrow_tile = tile >= 2 * narrow_tile;
    for (index_t count = 0; next < along.outputs; next += count) {
      const index_t left = along.outputs - next;
      if constexpr (has_narrow_tile) {
        if (left <= narrow_tile)
          return run_tiles<Window, narrow_tile>(planes, form, along, vectors, {next, along.outputs},
                                                row);
      }
      // Else the last two tiles share what is left, so that both have enough sums.
      count = lesser(has_narrow_tile || left <= tile ? left : (left + 1) / 2, tile);
      run_tiles<Window, tile>(planes, form, along, vectors, {next, next + count}, row);
    }
  }
}

template <class Window, class Lanes>
[[gnu::noinline]] void sweep_track(const plane_set& planes, const Lanes& given,
                                   const track& along) {
  const Lanes form = given;
  const index_t vectors = form.vectors(planes);
  tile_place plane = planes.first_plane();
  for (index_t p = 0; p < planes.count; ++p, planes.next_plane(form.groups(planes), plane)) {
    for (index_t y = 0; y < form.rows(planes); ++y) {
      tile_place row = plane;
      form.enter_row(planes, y, row);
      run_row<Window>(planes, form, along, vectors, row);
    }
  }
}
