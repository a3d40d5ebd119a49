// Forward f32 depthwise, from tensor to tensor in any layout, with no workspace.

inline strides in_bytes(const strides& floats_apart) {
  return {4 * floats_apart.batch, 4 * floats_apart.plane, 4 * floats_apart.row,
          4 * floats_apart.pixel};
}

// `Taps` and `Stride` are along the tiles' axis, and `Across` is the stride along rows; each is 0
// unless the kernel's type fixes it.
template <int Block, int Taps, int Stride, int Across, bool Curves>
class direct_depthwise {
  static constexpr bool spans_pixels = Block != all_channels && Block < lanes;
  static constexpr int group = spans_pixels ? Block : lanes;

 public:
  static depthwise_packing packing(const conv_spec& spec) {
    const bool by_channel = fills_lanes_with_channels(spec);
    return {group, !by_channel, by_channel && Block == all_channels};
  }
  static checked filter_bytes(const conv_spec& spec) {
    // A block's padding lanes may be whole vectors. They are computed, from zeros.
    const index_t channels = round_up(spec.geometry.output.c, greater(Block, group));
    return group_weight_bytes(spec.geometry, group, 1) * (channels / group);
  }

  static status launch(const conv_call& call) {
    const direct_depthwise job(call);
    run_tasks(call.crew, job.tasks_.count(), nanoseconds_of(*call.spec), job);
    return {};
  }

  // A task is a band of rows of a bundle of planes.
  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    const shape& size = call_.dst.size;
    const index_t run = Block == all_channels ? size.c : Block;
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [n, bundle, band] = at;
      const index_t c = bundle * bundle_planes_ * run;
      const index_t y = band * band_rows_;
      const index_t channels = lesser(bundle_planes_ * run, size.c - c);
      const patch part{n, c, y, 0, channels, lesser(band_rows_, size.h - y), size.w};
      compute(part, run);
      if (!ends_with_clamp(call_)) finish_in_place<Curves>(call_, part);
      if constexpr (Block > 1) clear_padding_lanes(call_.dst, part, 0);
    }
  }

 private:
  static bool fills_lanes_with_channels(const conv_spec& spec) {
    return !spans_pixels && spec.geometry.group_outputs() == 1 &&
           (Block != all_channels || spec.geometry.output.c >= lanes);
  }

  explicit direct_depthwise(const conv_call& call) : call_(call), axes_(*call.spec) {
    // Long enough to hide a task's cost, and short enough for the epilogue to find it in cache.
    constexpr index_t task_floats = 16384;
    const shape& size = call.dst.size;
    const index_t row_floats = size.w * call.dst.channel_run();
    const index_t planes = Block == all_channels ? 1 : call.dst.planes();
    if (fills_lanes_with_channels(*call.spec)) {
      band_rows_ = even_share(size.h, task_floats / row_floats);
    } else {
      // Few rows at once, the fewer the further apart they lie.
      const index_t rows =
          task_floats / 2 / call.src.step.row / axes_.down.stride * axes_.down.dilation;
      band_rows_ = round_up(even_share(size.h, rows), narrow_tile * axes_.down.period());
    }
    const index_t bands = divide_up(size.h, band_rows_);
    // Memory is gone through in its own order.
    const bool planes_next = bands == 1 || call.src.step.plane < call.src.step.row;
    bundle_planes_ =
        planes_next ? even_share(planes, 4 * task_floats / row_floats / lesser(band_rows_, size.h))
                    : 1;
    tasks_ = {{size.n, divide_up(planes, bundle_planes_), bands}};
  }

  // Tiles that go down read many rows by turns, which hardware does not foresee. They fetch the
  // next band, or the next planes if those come first in memory.
  [[nodiscard]] index_t src_ahead() const {
    const strides& step = call_.src.step;
    if (step.plane != 0 && step.plane < step.row) return 6 * cache_line;
    return 4 * lesser(band_rows_ * axes_.down.stride, call_.src.size.h) * step.row;
  }

  [[nodiscard]] plane_set planes_from(const patch& part, index_t c, index_t count,
                                      index_t run) const {
    const conv_spec& spec = *call_.spec;
    const index_t weights_step = group_weight_bytes(spec.geometry, group, 1).value();
    return {reinterpret_cast<const std::byte*>(
                call_.src.at<float>(part.n, c / spec.geometry.group_outputs(), 0, 0)),
            reinterpret_cast<std::byte*>(call_.dst.at<float>(part.n, c, part.y, 0)),
            call_.filter + (c / group * weights_step),
            channel_table(call_).starts() + c,
            count,
            run,
            in_bytes(call_.src.step),
            in_bytes(call_.dst.step),
            weights_step,
            axes_.down.part(part.y, part.rows),
            axes_.across,
            ends_with_clamp(call_) ? tile_clamp(spec.activation) : tile_clamp{},
            src_ahead()};
  }

  template <int RowStride>
  [[nodiscard]] bool sweep_adjacent(const plane_set& planes) const {
    if constexpr (Across == 0 || Across == RowStride) {
      if (axes_.across.stride == RowStride && call_.src.step.pixel == Block &&
          call_.dst.step.pixel == Block) {
        // Strides are mostly equal. Others take the tile for any window.
        sweep<window_choice<Taps, RowStride>>(planes, adjacent_pixels<group, RowStride>(planes));
        return true;
      }
    }
    return false;
  }

  void compute(const patch& part, index_t run) const {
    const index_t multiplier = call_.spec->geometry.group_outputs();
    const index_t end = part.c + part.channels;
    if (fills_lanes_with_channels(*call_.spec)) {
      if constexpr (!spans_pixels) {
        const plane_set planes = planes_from(part, part.c, divide_up(part.channels, run), run);
        sweep<window_choice<Taps, Stride, true, Block == all_channels>>(
            planes, channel_lanes<float_products>(planes));
      }
      return;
    }
    // With a multiplier, the planes of the output do not step through the input evenly.
    const index_t together = multiplier == 1 && spans_pixels ? divide_up(part.channels, group) : 1;
    for (index_t c = part.c; c < end; c += together * group) {
      const plane_set planes = planes_from(part, c, together, group);
      if constexpr (spans_pixels) {
        if ((multiplier == 1 || Block == 1) &&
            (sweep_adjacent<1>(planes) || sweep_adjacent<2>(planes))) {
          continue;
        }
      }
      constexpr int chunk = Taps == 0 ? 3 : lesser(Taps, 3);  // A rare path, so it is kept small.
      sweep<window_choice<chunk, 0, false>>(
          planes, picked_pixels<group>(planes, lesser(group, end - c), c % multiplier, multiplier));
    }
  }

  const conv_call& call_;
  window_axes axes_;
  index_t band_rows_;
  index_t bundle_planes_;
  task_grid<3> tasks_{};
};
