// Depthwise in floats, from tensor to tensor, with no workspace: forward f32 in any layout, and
// halves and data gradients where the lanes can be channels.

inline strides in_bytes(const tensor& whole) {
  const index_t bytes = whole.bits / 8;
  const strides& step = whole.step;
  return {bytes * step.batch, bytes * step.plane, bytes * step.row, bytes * step.pixel};
}

// True for blocks that fill a vector with channels, alone or together.
template <class Element>
constexpr bool fills_vectors(int block) {
  return block == all_channels || block >= (std::is_same_v<Element, float> ? 4 : lanes);
}

// `Taps` and `Stride` are along the tiles' axis, and `Across` is the stride along rows; each is 0
// unless the kernel's type fixes it. Unless it is `Complete`, it takes only calls that it `suits`.
template <class Element, int Block, int Taps, int Stride, int Across, bool Complete, bool Curves>
class direct_depthwise {
  static constexpr bool is_nhwc = Block == all_channels;
  // In bytes. Hardware foresees a walk through planes, and falls behind only in main memory.
  static constexpr index_t beyond_caches = index_t{is_nhwc ? 2 : 8} << 20;
  static constexpr int planes_in_vector = Block > 1 && Block < lanes ? lanes / Block : 1;
  static constexpr int pixel_group = is_nhwc ? lanes : lesser(Block, lanes);

 public:
  static constexpr depthwise_packing packing(const conv_spec& spec) {
    if (!Complete || fills_lanes_with_channels(spec)) return {spec, lanes, false};
    return {spec, pixel_group, true};
  }

  static bool suits(const conv_call& call) {
    return fills_lanes_with_channels(*call.spec) && ends_with_clamp(call);
  }

  static status launch(const conv_call& call) {
    const direct_depthwise job(call);
    run_tasks(call.crew, job.tasks_.count(), nanoseconds_of(*call.spec), job);
    return {};
  }

  // A task is a band of rows of a bundle of planes.
  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    const shape& size = call_.dst.size;
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [n, bundle, band] = at;
      const index_t c = bundle * bundle_channels_;
      const index_t y = band * band_rows_;
      const patch part{
          n, c, y, 0, lesser(bundle_channels_, size.c - c), lesser(band_rows_, size.h - y), size.w};
      if constexpr (fills_vectors<Element>(Block)) {
        if (by_channel_) sum_by_channel(part);
      }
      if constexpr (Complete) {
        if (!by_channel_) sum_by_pixel_group(part);
        if (!ends_with_clamp(call_)) finish_in_place<Curves>(call_, part);
      }
      if constexpr (Block > 1) clear_padding_lanes(call_.dst, part, 0);
    }
  }

 private:
  static constexpr bool fills_lanes_with_channels(const conv_spec& spec) {
    return fills_vectors<Element>(Block) && spec.geometry.group_outputs() == 1 &&
           (is_nhwc ? spec.geometry.output.c >= lanes
                    : !Complete || planes_in_vector < 4 ||
                          (spec.geometry.output.c > Block && spec.geometry.taps() <= 9));
  }

  explicit direct_depthwise(const conv_call& call)
      : call_(call), axes_(*call.spec), by_channel_(fills_lanes_with_channels(*call.spec)) {
    const shape& size = call.dst.size;
    const index_t run = planes_in_vector > 1 ? lanes : call.dst.channel_run();
    const index_t row_floats = size.w * run;
    if (by_channel_) {
      band_rows_ = round_up(even_share(size.h, task_floats / row_floats), axes_.spread.h);
    } else {
      // Few rows at once, the fewer the further apart they lie.
      const index_t rows =
          task_floats / 2 / call.src.step.row / axes_.down.stride * axes_.down.dilation;
      band_rows_ = round_up(even_share(size.h, rows), narrow_tile * axes_.down.period());
    }
    const index_t bands = divide_up(size.h, band_rows_);
    // Memory is gone through in its own order.
    const bool planes_next = bands == 1 || call.src.step.plane < call.src.step.row;
    const index_t planes =
        planes_next ? 4 * task_floats / row_floats / lesser(band_rows_, size.h) : 1;
    bundle_channels_ = run * even_share(divide_up(size.c, run), planes);
    tasks_ = {{size.n, divide_up(size.c, bundle_channels_), bands}};
  }

  // `group` channels have their weights side by side.
  [[nodiscard]] plane_set planes_from(const patch& part, index_t c, index_t count, index_t channels,
                                      index_t group) const {
    const conv_geometry& g = call_.spec->geometry;
    const index_t tap = 4 * group;
    return {reinterpret_cast<const std::byte*>(
                call_.src.at<Element>(part.n, c / g.group_outputs(), 0, 0)),
            reinterpret_cast<std::byte*>(call_.dst.at<Element>(part.n, c, part.y, 0)),
            call_.filter + (4 * c * g.taps()),
            channel_table(call_).starts() + c,
            count,
            channels,
            in_bytes(call_.src),
            in_bytes(call_.dst),
            tap * g.taps(),
            by_channel_ ? size2{tap * g.window.w, tap} : size2{tap, tap * g.window.h},
            axes_.down.part(part.y, part.rows),
            axes_.across,
            ends_with_clamp(call_) ? tile_clamp(call_.spec->activation) : tile_clamp{}};
  }

  void sum_by_channel(const patch& part) const {
    const index_t run = is_nhwc ? part.channels : greater(Block, lanes);
    const plane_set planes = planes_from(part, part.c, divide_up(part.channels, run), run, lanes);
    if constexpr (!Complete) {
      if (axes_.spread != 1) return sum_phases(planes, part);
    }
    sum_planes(planes, part.channels);
  }

  // A strided gradient is a pass of its own for each place of a pixel modulo the stride.
  void sum_phases(const plane_set& planes, const patch& part) const {
    for (index_t y = 0; y < lesser(axes_.spread.h, part.rows); ++y) {
      const window_axis::thinned down = planes.down.unstuffed(y, axes_.spread.h);
      for (index_t x = 0; x < lesser(axes_.spread.w, part.columns); ++x) {
        const window_axis::thinned across = planes.across.unstuffed(x, axes_.spread.w);
        plane_set phase = planes;
        phase.down = down.axis;
        phase.across = across.axis;
        phase.dst += (y * planes.dst_step.row) + (x * planes.dst_step.pixel);
        phase.dst_step.row *= axes_.spread.h;
        phase.dst_step.pixel *= axes_.spread.w;
        phase.weights +=
            (down.first_tap * planes.tap_step.h) + (across.first_tap * planes.tap_step.w);
        phase.tap_step.h *= down.tap_step;
        phase.tap_step.w *= across.tap_step;
        sum_planes(phase, part.channels);
      }
    }
  }

  void sum_planes(plane_set planes, [[maybe_unused]] index_t channels) const {
    using choice = window_choice<Taps, Stride, is_nhwc ? tile_use::long_pixels : tile_use::usual>;
    if constexpr (planes_in_vector > 1) {
      using form = channel_lanes<float_products, grouped_planes<planes_in_vector>>;
      const index_t src_apart = planes.src_step.plane;
      const index_t dst_apart = planes.dst_step.plane;
      const index_t present = divide_up(channels, Block);
      planes.src_step.plane *= planes_in_vector;
      planes.dst_step.plane *= planes_in_vector;
      planes.count = present / planes_in_vector;
      sweep<choice>(planes, form(planes, {src_apart, dst_apart}));
      if (present % planes_in_vector == 0) return;
      planes.skip_planes(planes.count);
      planes.count = 1;
      sweep<choice>(planes, form(planes, {src_apart, dst_apart, present % planes_in_vector}));
    } else {
      if constexpr (is_nhwc) {
        if (planes.across.outputs <= pixel_tile && planes.channels >= pixel_tile * lanes) {
          sum_pixels<Element>(planes);
          if (planes.channels % lanes == 0) return;
          planes.keep_last_vector(sizeof(Element));
        }
      }
      planes.is_beyond_caches = greater(call_.src.bytes, call_.dst.bytes) > beyond_caches;
      sweep<choice>(planes, channel_lanes<float_products, adjacent_channels<Element>>(planes));
    }
  }

  template <int RowStride>
  [[nodiscard]] bool sweep_adjacent(const plane_set& planes) const {
    if constexpr (Across == 0 || Across == RowStride) {
      if (axes_.across.stride == RowStride && call_.src.step.pixel == Block &&
          call_.dst.step.pixel == Block) {
        // Strides are mostly equal. Others take the tile for any window.
        sweep<window_choice<Taps, RowStride>>(planes, adjacent_pixels<Block, RowStride>(planes));
        return true;
      }
    }
    return false;
  }

  // Tiles that go down read many rows by turns. They fetch the next band, or the next planes if
  // those come first in memory.
  [[nodiscard]] index_t column_ahead() const {
    const strides& step = call_.src.step;
    if (step.plane != 0 && step.plane < step.row) return 6 * cache_line;
    return 4 * lesser(band_rows_ * axes_.down.stride, call_.src.size.h) * step.row;
  }

  void sum_by_pixel_group(const patch& part) const {
    constexpr bool spans_pixels = !is_nhwc && 4 * Block <= lanes;
    const index_t multiplier = call_.spec->geometry.group_outputs();
    const index_t end = part.c + part.channels;
    // With a multiplier, the planes of the output do not step through the input evenly.
    const index_t together =
        multiplier == 1 && spans_pixels ? divide_up(part.channels, pixel_group) : 1;
    for (index_t c = part.c; c < end; c += together * pixel_group) {
      plane_set planes = planes_from(part, c, together, pixel_group, pixel_group);
      planes.src_ahead = column_ahead();
      if constexpr (spans_pixels) {
        if ((multiplier == 1 || Block == 1) &&
            (sweep_adjacent<1>(planes) || sweep_adjacent<2>(planes))) {
          continue;
        }
      }
      sweep<window_choice<Taps, 0, tile_use::rare>>(
          planes, picked_pixels<pixel_group>(planes, lesser(pixel_group, end - c), c % multiplier,
                                             multiplier));
    }
  }

  const conv_call& call_;
  window_axes axes_;
  bool by_channel_;
  index_t band_rows_;
  index_t bundle_channels_;
  task_grid<3> tasks_{};
};
