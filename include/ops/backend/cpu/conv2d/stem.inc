// conv2d of a few planes of f32, as a network's first layer has. The planes are only padded. A
// tile's pixels lie a constant step apart in a row, so one address serves them all for each term of
// the sum.

template <bool ExtraStore, int Stride, int Width>
[[gnu::noinline]] void multiply_stem_row(row_product& job, index_t pixels) {
  constexpr int height = stem_pixels(Width);
  const index_t* const last_place = job.inputs.places + job.inputs.depth;
  // The last tile overlaps its neighbour.
  for (index_t left = pixels - height;;) {
    floats sums[height * Width];
#pragma GCC unroll 32
    for (int t = 0; t < height * Width; ++t)
      sums[t] = load_as<floats>(job.starts + (t % Width * lanes));
    const std::byte* weights = job.weights;
    const index_t* place = job.inputs.places;
    do {
      const auto* const inputs = opaque(reinterpret_cast<const float*>(job.inputs.first + *place));
      floats factors[Width];
#pragma GCC unroll 4
      for (int j = 0; j < Width; ++j)
        factors[j] = pinned(load_as<floats>(weights + (j * vector_bytes)));
#pragma GCC unroll 32
      for (int t = 0; t < height * Width; ++t) {
        const floats input = splat(inputs[t / Width * Stride]);
        // A lone product can take its input straight from memory.
        sums[t] = Width == 1 ? multiply_add(input, factors[0], sums[t])
                             : accumulate(sums[t], input, factors[t % Width]);
      }
      weights += Width * vector_bytes;
    } while (++place != last_place);
    job.bounds(sums);
    store_results<Width, ExtraStore>(job, sums);
    if (left == 0) return;
    job.advance(lesser(left, height));
    left -= lesser(left, height);
  }
}

template <bool ExtraStore, int Stride, tile_schedule Tiles,
          int Width = widest_panel<float_products>>
void multiply_stem_panel(row_product& job, index_t width, index_t pixels) {
  if constexpr (Width > 1 && Tiles.has_narrower(Width)) {
    if (!Tiles.has_width(Width) || width < Width)
      return multiply_stem_panel<ExtraStore, Stride, Tiles, Width - 1>(job, width, pixels);
  }
  if constexpr (Tiles.has_width(Width)) multiply_stem_row<ExtraStore, Stride, Width>(job, pixels);
}

template <bool ExtraStore>
class stem_conv {
  // One channel is a run of its own, whatever the layout.
  static constexpr patch_mover copy_plane = &move_patch<4, all_channels, toward::pixels>;

  // The blocks, and the offsets into a worker's scratch, which starts with the sums.
  struct block_map {
    size2 block;
    checked plane_bytes;
    checked planes;
    checked end;

    constexpr explicit block_map(const conv_geometry& g)
        : block(block_of_at_most(g.output, stem_block_pixels)),
          plane_bytes(staged_bytes<1>(area_under(g, block), 1)),
          planes((checked(g.input.c) * g.taps() * sizeof(index_t) + sums_bytes)
                     .in_whole_cache_lines()),
          end(planes + plane_bytes * g.input.c) {}
  };

 public:
  // Every line of a block must be as long as a tile. Parts of a line for the epilogue always are.
  static constexpr bool suits(const conv_geometry& g) {
    if (g.input.c * g.taps() > product_block_terms) return false;  // A tile sums one block.
    const index_t columns = block_map(g).block.w;
    return g.groups == 1 && g.stride.w <= 2 && ((g.output.w - 1) % columns) + 1 >= stem_pixels(1);
  }
  static constexpr size2 block_size(const conv_geometry& g) { return block_map(g).block; }
  static constexpr checked scratch_bytes(const conv_geometry& g) { return block_map(g).end; }

  [[gnu::noinline]] static void launch(const conv_call& call, const conv_io& io,
                                       line_multiplier tiles) {
    const stem_conv job(call, io, tiles);
    run_tasks(call.workers, job.tasks_.count(), nanoseconds_of(*call.spec), job);
  }

  void run(index_t first, index_t last, std::byte* scratch) const {
    const conv_geometry& g = call_.spec->geometry;
    auto* const places = reinterpret_cast<index_t*>(scratch + sums_bytes);
    std::byte* const planes = scratch + map_.planes.value();
    index_t tabulated_row = 0;
    for (auto at = tasks_.position(first); first < last; ++first, tasks_.advance(at)) {
      const auto [n, row, column] = at;
      const index_t y = row * map_.block.h;
      const index_t x = column * map_.block.w;
      patch block{n,
                  0,
                  y,
                  x,
                  1,
                  lesser(map_.block.h, g.output.h - y),
                  lesser(map_.block.w, g.output.w - x)};
      for (; block.c < g.input.c; ++block.c)
        stage_padded<1>(call_, copy_plane, block, 1, planes + (block.c * map_.plane_bytes.value()));
      const index_t row_bytes = 4 * area_under(g, {1, block.columns}).w;
      if (row_bytes != tabulated_row) tabulate(tabulated_row = row_bytes, places);
      const input_words inputs{planes,      4 * g.stride.w, g.stride.h * row_bytes,
                               size_.depth, nullptr,        places};
      for (index_t panel = 0; panel < size_.panels.count; ++panel)
        multiply_(block, inputs, 0, size_.panels[panel], scratch);
    }
  }

 private:
  stem_conv(const conv_call& call, const conv_io& io, line_multiplier tiles)
      : call_(call),
        size_(*call.spec),
        multiply_(call, io, size_, tiles),
        map_(call.spec->geometry) {
    const shape& size = call.dst.size;
    tasks_ = {{size.n, divide_up(size.h, map_.block.h), divide_up(size.w, map_.block.w)}};
  }

  void tabulate(index_t row_bytes, index_t* place) const {
    const conv_geometry& g = call_.spec->geometry;
    for (index_t y = 0; y < g.window.h; ++y) {
      for (index_t x = 0; x < g.window.w; ++x) {
        for (index_t c = 0; c < g.input.c; ++c)
          *place++ = (c * map_.plane_bytes.value()) + (y * g.dilation.h * row_bytes) +
                     (4 * x * g.dilation.w);
      }
    }
  }

  const conv_call& call_;
  shape_of<float_products> size_;
  panel_product<float_products, ExtraStore> multiply_;
  block_map map_;
  task_grid<3> tasks_{};
};
