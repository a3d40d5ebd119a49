// The usual f32 conv1x1: each image is one line of pixels, whose tiles read their inputs and store
// their results where they lie. It needs no scratch and no epilogue.

class in_place_conv1x1 {
 public:
  static constexpr bool suits(const conv_call& call) {
    const conv_geometry& g = call.spec->geometry;
    const shape_of<float_products> size(*call.spec);
    // Small images of a batch fill the tiles better together.
    const bool is_long = call.dst.size.n == 1 || pixels_of(call) >= block_pixels(size);
    return g.stride == 1 && g.pad == padding{} && g.groups == 1 && is_long &&
           call.src.channel_run() >= 2 && call.src.rows_adjoin() && call.dst.rows_adjoin() &&
           call.dst.padded_channels() == g.output.c && ends_with_clamp(call) &&
           has_whole_output_vectors(call) && !has_long_sums(size);
  }

  static constexpr tile_schedule tiles_of(const conv_call& call) {
    const shape_of<float_products> size(*call.spec);
    return choose_tiles(size, {1, block_size(call, size)}, pixels_of(call));
  }

  [[gnu::cold]] static void launch(const conv_call& call, line_multiplier tiles) {
    const in_place_conv1x1 job(call, tiles);
    run_tasks(call.workers, job.tasks_.count(), nanoseconds_of(*call.spec), job);
  }

  // A task is one panel of one block of pixels.
  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    const tensor& src = call_.src;
    const tensor& dst = call_.dst;
    for (auto at = tasks_.position(first); first < last; ++first, tasks_.advance(at)) {
      const auto [n, block, number] = at;
      const index_t x = block * block_;
      const interval panel = size_.panels[number];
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
      tiles_(job, panel.size(), lesser(block_, pixels_of(call_) - x));
    }
  }

 private:
  static constexpr index_t pixels_of(const conv_call& call) {
    return call.dst.size.h * call.dst.size.w;
  }

  static constexpr index_t block_size(const conv_call& call, const shape_of<float_products>& size) {
    return even_share(pixels_of(call), block_pixels(size));
  }

  in_place_conv1x1(const conv_call& call, line_multiplier tiles)
      : call_(call),
        tiles_(tiles),
        size_(*call.spec),
        steps_(call.src),
        block_(block_size(call, size_)),
        tasks_{{call.dst.size.n, divide_up(pixels_of(call), block_), size_.panels.count}} {}

  const conv_call& call_;
  line_multiplier tiles_;
  shape_of<float_products> size_;
  block_steps steps_;
  index_t block_;
  task_grid<3> tasks_;
};
