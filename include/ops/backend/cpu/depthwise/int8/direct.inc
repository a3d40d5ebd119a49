// Depthwise in 8-bit codes without scratch: the usual 3x3 windows.

// `Stride` is 0 for either.
template <class Products, class Code, int Block, int Stride>
class direct_codes {
  static constexpr bool has_quads = Products::depth == 4;

 public:
  static constexpr bool takes_layout = has_quads
                                           ? Block == all_channels || Block == 4 || Block == lanes
                                           : Block == all_channels && !is_fallback;

  // The leading channels that it can take: whole vectors, or none.
  static constexpr index_t channels_of(const conv_call& call) {
    const conv_geometry& g = call.spec->geometry;
    if (g.window != 3 || g.dilation != 1 || (g.stride != 1 && g.stride != 2) ||
        g.group_outputs() != 1 || has_addends(call) || !byte_requantizer::suits(*call.spec) ||
        !(has_quads ? suits_quads(call) : g.output.c >= 2 * lanes)) {
      return 0;
    }
    return lesser(call.dst.padded_channels() / lanes * lanes, g.output.c);
  }

  [[gnu::noinline]] static void launch(const conv_call& call, index_t channels) {
    const direct_codes job(call, channels);
    run_tasks(call.workers, job.tasks_.count(), nanoseconds_of(*call.spec, 2), job);
  }

  // A task is a band of rows of a bundle of vectors.
  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    const shape& size = call_.dst.size;
    const channel_table table(call_);
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [n, bundle, band] = at;
      const index_t c = bundle * bundle_channels_;
      const index_t y = band * band_rows_;
      const patch part{
          n,     c, y, 0, lesser(bundle_channels_, channels_ - c), lesser(band_rows_, size.h - y),
          size.w};
      const rolled_rows rows{call_.src.at<std::byte>(n, c, 0, 0),
                             call_.dst.at<std::byte>(n, c, 0, 0),
                             call_.filter + (c / lanes * rolled_weight_bytes<Products>),
                             table.starts() + c,
                             table.multipliers() + c,
                             divide_up(part.channels, lanes),
                             {y, y + part.rows}};
      roll<1>(rows);
      roll<2>(rows);
      clear_padding_lanes(call_.dst, part,
                          static_cast<std::uint8_t>(call_.spec->quantization.dst.zero_point));
    }
  }

 private:
  static constexpr bool suits_quads(const conv_call& call) {
    const conv_geometry& g = call.spec->geometry;
    const padding& pad = g.pad;
    const bool suits_row = g.stride == 1 ? pad.left == 1 && pad.right == 1
                                         : g.input.w >= 8 && pad.left <= 1 && pad.right <= 1;
    const bool is_dense =
        Block == all_channels || (call.src.step.pixel == Block && call.dst.step.pixel == Block);
    return suits_row && is_dense && pad.top <= 1 && pad.bottom <= 1 && g.output.w >= 4;
  }

  direct_codes(const conv_call& call, index_t channels)
      : requantize_(call), call_(call), channels_(channels) {
    const shape& size = call.dst.size;
    // Memory is gone through in its own order.
    const bool planes_next = Block == all_channels || call.src.step.plane < call.src.step.row;
    const index_t row_bytes =
        planes_next ? call.src.step.row * call.spec->geometry.stride.h * 2 : size.w * lanes;
    band_rows_ = round_up(even_share(size.h, greater(task_codes / row_bytes, 4)), 2);
    const index_t vectors = divide_up(channels, lanes);
    bundle_channels_ =
        lanes * (planes_next ? vectors : even_share(vectors, task_codes / row_bytes / band_rows_));
    tasks_ = {{size.n, divide_up(channels, bundle_channels_), divide_up(size.h, band_rows_)}};
  }

  static auto four_of(const tensor& whole) {
    if constexpr (Block == all_channels) {
      return strided_four{whole.step.pixel};
    } else if constexpr (Block == 4) {
      return planar_four{whole.step.plane};
    } else {
      return dense_four{};
    }
  }

  template <int Each>
  void roll(rolled_rows rows) const {
    if constexpr (Stride == 0 || Stride == Each) {
      if (call_.spec->geometry.stride.w != Each) return;
      if constexpr (has_quads) {
        if constexpr (Block == all_channels)
          roll_wide_quads<Products, Each>(call_, requantize_, rows);
        roll_quads<Products, Each>(call_, requantize_, four_of(call_.src), four_of(call_.dst),
                                   rows);
      } else {
        roll_pairs<Products, Code, Each>(call_, requantize_, rows);
      }
    }
  }

  byte_requantizer requantize_;
  const conv_call& call_;
  index_t channels_;
  index_t band_rows_;
  index_t bundle_channels_;
  task_grid<3> tasks_{};
};
