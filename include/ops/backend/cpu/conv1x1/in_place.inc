// The usual f32 conv1x1: each image is one line of pixels, whose tiles read their inputs and store
// their results where they lie. It needs no scratch and no epilogue.

class in_place_conv1x1 {
  using shape_type = shape_of<float_products>;

 public:
  static constexpr bool suits(const conv_call& call) {
    const conv_geometry& g = call.spec->geometry;
    const shape_type size(*call.spec);
    // Small images of a batch fill the tiles better together.
    const bool is_long = call.dst.size.n == 1 || pixels_of(call) >= block_pixels(size);
    return g.stride == 1 && g.pad == padding{} && g.groups == 1 && is_long &&
           call.src.channel_run() >= 2 && call.src.rows_adjoin() && call.dst.rows_adjoin() &&
           !call.full_bias.is_present() &&
           call.spec->activation.function <= activation::kind::clamp &&
           has_whole_output_vectors(call) && !has_long_sums(size) &&
           (!needs_passes(call) || suits_passes(call));
  }

  // Only passes take a residual, clear the padding lanes, and cut a deep sum.
  static constexpr bool needs_passes(const conv_call& call) {
    return call.residual.is_present() || call.dst.padded_channels() != call.dst.size.c ||
           is_deep(call);
  }

  static constexpr tile_schedule tiles_of(const conv_call& call) {
    const shape_type size(*call.spec);
    tile_schedule tiles = choose_tiles(size, {1, block_size(call, size)}, pixels_of(call));
    tiles.adds = needs_passes(call);
    tiles.has_low_tiles = tiles.has_low_tiles || (tiles.adds && tiles.has_tall_tiles);
    return tiles;
  }

  template <bool MayHavePasses>
  [[gnu::cold]] static void launch(const conv_call& call, line_multiplier tiles) {
    const in_place_conv1x1 job(call, tiles,
                               block_size<MayHavePasses>(call, shape_type(*call.spec)));
    run_tasks(call.workers, job.tasks_.count(), nanoseconds_of(*call.spec), &job,
              MayHavePasses ? &run_in_passes : &run_at_once);
  }

 private:
  static constexpr index_t pixels_of(const conv_call& call) {
    return call.dst.size.h * call.dst.size.w;
  }

  static constexpr bool is_deep(const conv_call& call) {
    return call.src.size.c > 2 * deepest_pass &&
           pixels_of(call) > far_block_bytes / 4 / call.src.size.c;
  }

  // A multiple of 16 words, after which any ring of inputs is back at the same step.
  static constexpr index_t pass_depth(const conv_call& call) {
    const index_t depth = call.src.size.c;
    return is_deep(call) ? round_up(even_share(depth, deepest_pass), 16) : depth;
  }

  template <bool MayHavePasses = true>
  static constexpr index_t block_size(const conv_call& call, shape_type size) {
    if constexpr (MayHavePasses) size.depth = pass_depth(call);
    return even_share(pixels_of(call), block_pixels(size));
  }

  // A tile that overlapped its neighbour would add twice.
  static constexpr bool suits_passes(const conv_call& call) {
    const shape_type size(*call.spec);
    const index_t block = block_size(call, size);
    for (const index_t width : {size.panels.narrowest(), size.panels.widest()}) {
      if (!is_tiled_exactly(width, block) || !is_tiled_exactly(width, pixels_of(call) % block))
        return false;
    }
    const strides& added = call.residual.step;
    return !call.residual.is_present() ||
           (call.residual.rows_adjoin() && added.pixel == call.dst.step.pixel &&
            added.plane == call.dst.step.plane);
  }

  in_place_conv1x1(const conv_call& call, line_multiplier tiles, index_t block)
      : call_(call),
        tiles_(tiles),
        size_(*call.spec),
        steps_(call.src),
        block_(block),
        tasks_{{call.dst.size.n, divide_up(pixels_of(call), block_), size_.panels.count}} {}

  [[nodiscard, gnu::always_inline]] row_product product_of(index_t n, index_t x,
                                                           interval panel) const {
    const tensor& src = call_.src;
    const tensor& dst = call_.dst;
    const index_t c = panel.first * lanes;
    row_product job{{reinterpret_cast<const std::byte*>(src.at<float>(n, 0, 0, x)),
                     4 * src.step.pixel, 0, size_.depth, steps_.from(0)},
                    call_.filter + (panel.first * size_.depth * vector_bytes),
                    channel_table(call_).starts() + c,
                    reinterpret_cast<std::byte*>(dst.at<float>(n, c, 0, x)),
                    {},
                    4 * dst.step.pixel,
                    0,
                    tile_clamp(call_.spec->activation)};
    for (index_t j = 1; j < panel.size(); ++j)
      job.out_vectors[j] = 4 * (dst.channel_offset(c + (j * lanes)) - dst.channel_offset(c));
    job.fetches_outputs = gains_by_fetching_outputs(dst, size_.depth);
    return job;
  }

  // A task is one panel of one block of pixels.
  static void run_at_once(const void* erased, index_t first, index_t last, std::byte* /*scratch*/) {
    const auto& self = *static_cast<const in_place_conv1x1*>(erased);
    for (auto at = self.tasks_.position(first); first < last; ++first, self.tasks_.advance(at)) {
      const auto [n, block, number] = at;
      const index_t x = block * self.block_;
      const interval panel = self.size_.panels[number];
      row_product job = self.product_of(n, x, panel);
      self.tiles_(job, panel.size(), lesser(self.block_, pixels_of(self.call_) - x));
    }
  }

  static void run_in_passes(const void* erased, index_t first, index_t last,
                            std::byte* /*scratch*/) {
    const auto& self = *static_cast<const in_place_conv1x1*>(erased);
    while (first < last) {
      const auto [n, block, number] = self.tasks_.position(first);
      const interval panels{number, lesser(self.size_.panels.count, number + last - first)};
      self.multiply_in_passes(n, block * self.block_, panels);
      first += panels.size();
    }
  }

  // All panels take one part of the inputs before any takes the next, so that it stays in the
  // second cache and a panel's weights for it in the first. The sums grow in the output.
  void multiply_in_passes(index_t n, index_t x, interval panels) const {
    const index_t pixels = lesser(block_, pixels_of(call_) - x);
    const index_t each = pass_depth(call_);
    const auto weights_of = [&](index_t number, index_t done) {
      const interval panel = size_.panels[number];
      return call_.filter + (((panel.first * size_.depth) + (done * panel.size())) * vector_bytes);
    };
    for (index_t done = 0; done < size_.depth; done += each) {
      const bool is_last = done + each >= size_.depth;
      for (index_t number = panels.first; number < panels.last; ++number) {
        const interval panel = size_.panels[number];
        row_product job = product_of(n, x, panel);
        job.inputs.skip(done);
        job.inputs.depth = lesser(each, size_.depth - done);
        job.weights = weights_of(number, done);
        job.next_weights = number + 1 < panels.last
                               ? weights_of(number + 1, done)
                               : weights_of(panels.first, is_last ? 0 : done + each);
        if (done > 0) {
          job.starts = zero_starts;
          job.addend = job.out;
        } else if (call_.residual.is_present()) {
          job.addend = reinterpret_cast<const std::byte*>(
              call_.residual.at<float>(n, panel.first * lanes, 0, x));
        }
        job.bounds.applies = job.bounds.applies && is_last;
        tiles_(job, panel.size(), pixels);
      }
    }
    const index_t end = size_.panels[panels.last - 1].last * lanes;
    clear_padding_lanes(call_.dst, {n, 0, 0, x, end, 1, pixels}, 0);
  }

  const conv_call& call_;
  line_multiplier tiles_;
  shape_type size_;
  block_steps steps_;
  index_t block_;
  task_grid<3> tasks_;
};
