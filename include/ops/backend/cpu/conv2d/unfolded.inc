// conv2d for few input channels, and the fully connected layer. Each window is copied into one long
// pixel, and those are multiplied as in conv1x1. A row of a window is one run, so this is cheap.

template <class Products, bool ExtraStore>
class unfolded_conv {
  static constexpr int depth = Products::depth;
  static constexpr index_t element_bytes = 4 / depth;

  // The blocks, and the offsets into a worker's scratch, which starts with the sums.
  struct block_map {
    bool has_images_for_pixels;  // Each image gives one pixel, so a block takes several.
    size2 block;
    index_t staged_pitch;
    index_t long_pixel_bytes;
    checked staged;
    checked end;

    constexpr block_map(const conv_spec& spec, const shape_of<Products>& size)
        : has_images_for_pixels(spec.geometry.output.h * spec.geometry.output.w == 1),
          // Halves are widened by whole vectors.
          staged_pitch(spec.key.types.src.bits() == 16 ? round_up(size.inputs, lanes)
                                                       : size.inputs),
          long_pixel_bytes(4 * size.depth) {
      const conv_geometry& g = spec.geometry;
      block = block_of_at_most(
          has_images_for_pixels ? shape{1, 1, 1, greater(g.output.n, 1)} : g.output,
          block_pixels(size, true));
      staged = (checked(block.h * block.w) * long_pixel_bytes + sums_bytes).in_whole_cache_lines();
      end = staged +
            staged_bytes<depth>(area_under(g, has_images_for_pixels ? 1 : block), staged_pitch);
    }
  };

 public:
  static constexpr void describe(conv_spec& spec) {
    const shape_of<Products> size(spec);
    spec.workspace.per_worker = block_map(spec, size).end;
  }

  static constexpr size2 block_size(const conv_spec& spec) {
    return block_map(spec, shape_of<Products>(spec)).block;
  }
  // Where each image gives one pixel, the batch is one row of them.
  static constexpr conv_call with_images_for_pixels(conv_call call) {
    if (call.dst.size.h * call.dst.size.w > 1 || call.dst.size.n == 1) return call;
    for (tensor* each : {&call.dst, &call.full_bias, &call.residual}) {
      each->size = {1, each->size.c, 1, each->size.n};
      each->step.pixel = each->step.batch;
      each->step.row = each->size.w * each->step.pixel;
    }
    return call;
  }

  [[gnu::noinline]] static void launch(const conv_call& call, const conv_io& io,
                                       line_multiplier tiles) {
    const unfolded_conv job(call, io, tiles);
    run_tasks(call.workers, job.tasks_.count(), nanoseconds_of(*call.spec, depth), job);
  }

  void run(index_t first, index_t last, std::byte* scratch) const {
    const shape& size = call_.dst.size;
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [n, row, column, group, panel] = at;
      const index_t y = row * map_.block.h;
      const index_t x = column * map_.block.w;
      const patch block{n,
                        group * size_.inputs,
                        y,
                        x,
                        size_.inputs,
                        lesser(map_.block.h, size.h - y),
                        lesser(map_.block.w, size.w - x)};
      std::byte* const unfolded = scratch + sums_bytes;
      if (task == first || panel == 0) {
        std::byte* const staged = scratch + map_.staged.value();
        if (!map_.has_images_for_pixels) unfold(block, staged, unfolded);
        for (index_t i = 0; map_.has_images_for_pixels && i < block.columns; ++i) {
          unfold({x + i, block.c, 0, 0, block.channels, 1, 1}, staged,
                 unfolded + (i * map_.long_pixel_bytes));
        }
      }
      multiply_(
          block,
          {unfolded, map_.long_pixel_bytes, block.columns * map_.long_pixel_bytes, size_.depth},
          group, size_.panels[panel], scratch);
    }
  }

 private:
  unfolded_conv(const conv_call& call, const conv_io& io, line_multiplier tiles)
      : call_(with_images_for_pixels(call)),
        io_(io),
        size_(*call.spec),
        multiply_(call_, io, size_, tiles),
        map_(*call.spec, size_) {
    const shape& size = call_.dst.size;
    tasks_ = {{size.n, divide_up(size.h, map_.block.h), divide_up(size.w, map_.block.w),
               call.spec->geometry.groups, size_.panels.count}};
  }

  void unfold(const patch& block, std::byte* staged, std::byte* to) const {
    const conv_geometry& g = call_.spec->geometry;
    stage_padded<depth>(call_, io_.read_src, block, map_.staged_pitch, staged);
    const index_t pixel = map_.staged_pitch * element_bytes;
    const index_t row = area_under(g, {block.rows, block.columns}).w * pixel;
    const index_t taps_together =
        map_.staged_pitch == size_.inputs && g.dilation.w == 1 ? g.window.w : 1;
    const index_t run = taps_together * size_.inputs * element_bytes;
    for (index_t y = 0; y < block.rows; ++y, to += block.columns * map_.long_pixel_bytes) {
      std::byte* term = to;
      for (index_t down = 0; down < g.window.h; ++down) {
        std::byte* const line = staged + (((y * g.stride.h) + (down * g.dilation.h)) * row);
        for (index_t across = 0; across < g.window.w; across += taps_together, term += run) {
          copy_runs({line + (across * g.dilation.w * pixel), g.stride.w * pixel},
                    {term, map_.long_pixel_bytes}, run, block.columns);
        }
      }
    }
  }

  conv_call call_;  // Its outputs may have images for pixels.
  const conv_io& io_;
  shape_of<Products> size_;
  panel_product<Products, ExtraStore> multiply_;
  block_map map_;
  task_grid<5> tasks_{};
};
