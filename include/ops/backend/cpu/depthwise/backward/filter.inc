// The depthwise filter gradient. A task owns one vector of output channels, and adds up its bands
// in a fixed order.

struct gradient_band {
  const floats* gradient;
  index_t gradient_row;  // Steps count vectors.
  const floats* inputs;
  index_t input_row;
  index_t input_pixel;
  index_t rows;
  index_t columns;
};

[[gnu::noinline]] inline void add_tap_gradients(const gradient_band band,
                                                const index_t (&offsets)[gradient_taps],
                                                floats* totals) {
  floats sums[gradient_taps]{};
  for (index_t y = 0; y < band.rows; ++y) {
    const floats* in = band.inputs + (y * band.input_row);
    const floats* const gradient = band.gradient + (y * band.gradient_row);
    for (index_t x = 0; x < band.columns; ++x, in = opaque(in + band.input_pixel)) {
      const floats factor = pinned(gradient[x]);
#pragma GCC unroll 16
      for (int k = 0; k < gradient_taps; ++k)
        sums[k] = multiply_add(in[offsets[k]], factor, sums[k]);
    }
  }
#pragma GCC unroll 16
  for (int k = 0; k < gradient_taps; ++k) totals[k] += sums[k];
}

template <class Dst>
class depthwise_filter_gradient {
 public:
  static constexpr checked scratch_bytes(const conv_spec& spec) {
    const band_size band(window_axes(spec), 1);
    const checked vectors = checked(round_up(spec.geometry.taps(), gradient_taps)) +
                            carried_vectors(spec.geometry) + band.rows * band.columns +
                            checked(band.staged_rows) * band.staged_columns;
    return (vectors * vector_bytes).in_whole_cache_lines();
  }

  [[gnu::noinline]] static void launch(const filter_gradient_call& call, patch_mover read) {
    run_tasks(call.workers, divide_up(call.dst_gradient.size.c, lanes), nanoseconds_of(*call.spec),
              depthwise_filter_gradient(call, read));
  }

  void run(index_t first, index_t last, std::byte* scratch) const {
    const conv_geometry& g = call_.spec->geometry;
    auto* const totals = reinterpret_cast<floats*>(scratch);
    const index_t padded_taps = round_up(g.taps(), gradient_taps);
    floats* const staged = totals + padded_taps + carried_vectors(g).value();
    for (index_t c = first * lanes; c < last * lanes; c += lanes) {
      std::memset(scratch, 0, static_cast<std::size_t>(padded_taps * vector_bytes));
      const index_t channels = lesser(lanes, g.output.c - c);
      blocked_sums blocks(totals, totals + padded_taps, g.taps());
      const bool is_done =
          add_in_place({0, c, 0, 0, channels, g.output.h, g.output.w}, totals, blocks);
      for (index_t n = 0; n < g.output.n && !is_done; ++n) {
        for (index_t y = 0; y < g.output.h; y += band_.rows) {
          for (index_t x = 0; x < g.output.w; x += band_.columns) {
            const patch part{n,
                             c,
                             y,
                             x,
                             channels,
                             lesser(band_.rows, g.output.h - y),
                             lesser(band_.columns, g.output.w - x)};
            blocks.make_room(part.pixels());
            add_band(part, totals, staged);
          }
        }
      }
      blocks.finish();
      write_totals(c, channels, totals);
    }
  }

 private:
  static constexpr checked carried_vectors(const conv_geometry& g) {
    return blocked_sums::totals_size(g.taps(), checked(g.output.n) * g.output.h * g.output.w);
  }

  depthwise_filter_gradient(const filter_gradient_call& call, patch_mover read)
      : call_(call), read_(read), axes_(*call.spec), band_(axes_, 1) {}

  // The whole batch. False unless the window is 3x3, and both inputs can be read as they are.
  bool add_in_place(const patch& image, floats* totals, blocked_sums& blocks) const {
    const tensor& src = call_.src;
    const tensor& gradient = call_.dst_gradient;
    if (src.bits != 32 || call_.spec->geometry.group_outputs() != 1 ||
        !axes_.down.is_centred_triple() || !axes_.across.is_centred_triple()) {
      return false;
    }
    const gradient_plane plane{
        reinterpret_cast<const std::byte*>(src.at<float>(image.n, image.c, 0, 0)),
        reinterpret_cast<const std::byte*>(gradient.at<float>(image.n, image.c, 0, 0)),
        in_bytes(src.step, src.bits / 8), in_bytes(gradient.step, gradient.bits / 8), src.size.n};
    if (in_whole_vectors(src, image)) {
      add_3x3_gradient<adjacent_channels<float>>(axes_, plane, {}, {}, totals, blocks);
      return true;
    }
    return add_grouped<2>(plane, image, totals, blocks) ||
           add_grouped<4>(plane, image, totals, blocks);
  }

  template <int Count>
  bool add_grouped(const gradient_plane& plane, const patch& image, floats* totals,
                   blocked_sums& blocks) const {
    if constexpr (Count <= pieces) {
      if (Count * call_.src.block() == lanes) {
        const index_t present = divide_up(image.channels, lanes / Count);
        add_3x3_gradient<grouped_planes<Count>>(axes_, plane, {plane.src_step.plane, 0, present},
                                                {plane.gradient_step.plane, 0, present}, totals,
                                                blocks);
        return true;
      }
    }
    return false;
  }

  void add_band(const patch& part, floats* totals, floats* gradient) const {
    const conv_geometry& g = call_.spec->geometry;
    floats* const inputs = gradient + part.pixels();
    read_(call_.dst_gradient, part, {gradient, lanes, part});
    const window_axis down = axes_.down.part(part.y, part.rows);
    const window_axis across = axes_.across.part(part.x, part.columns);
    const index_t pitch = across.reach(part.columns);
    for (index_t i = 0; i < lesser(down.period(), part.rows); ++i) {
      const window_axis rows = down.undilated(i).axis;
      stage_band(
          call_.src, read_,
          {part.n,
           {rows.reach(rows.outputs), down.origin + (i * down.stride), down.dilation, 1, g.input.h},
           {pitch, across.origin, 1, 1, g.input.w},
           {part.c, part.channels, g.group_outputs()}},
          0, reinterpret_cast<float*>(inputs));
      const gradient_band band{gradient + (i * part.columns),
                               down.period() * part.columns,
                               inputs,
                               rows.stride * pitch,
                               across.stride,
                               rows.outputs,
                               part.columns};
      size2 tap = 0;
      for (floats* sums = totals; tap.h < g.window.h; sums += gradient_taps) {
        index_t offsets[gradient_taps]{};
        for (int k = 0; k < gradient_taps && tap.h < g.window.h; ++k) {
          offsets[k] = (tap.h * pitch) + (tap.w * across.dilation);
          tap = tap.w + 1 < g.window.w ? size2{tap.h, tap.w + 1} : size2{tap.h + 1, 0};
        }
        add_tap_gradients(band, offsets, sums);
      }
    }
  }

  void write_totals(index_t c, index_t channels, const floats* totals) const {
    const conv_geometry& g = call_.spec->geometry;
    const index_t taps = g.taps();
    // In every format a window's rows follow each other.
    const index_t apart = call_.position(0, 0, 0, g.flip ? -1 : 1);
    Dst* const first = static_cast<Dst*>(call_.filter) - (g.flip ? (taps - 1) * apart : 0);
    for (index_t l = 0; l < channels; ++l) {
      Dst* const filter = first + call_.position(c + l, 0, 0, 0);
      for (index_t tap = 0; tap < taps; ++tap)
        filter[tap * apart] = static_cast<Dst>(totals[tap][l]);
    }
  }

  const filter_gradient_call& call_;
  patch_mover read_;
  window_axes axes_;
  band_size band_;
};
