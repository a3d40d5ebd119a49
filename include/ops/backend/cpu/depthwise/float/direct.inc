// Depthwise in floats, from tensor to tensor, with no workspace: forward f32 in any layout, and
// halves and data gradients where the lanes can be channels.

inline strides in_bytes(const strides& step, index_t bytes) {
  return {bytes * step.batch, bytes * step.plane, bytes * step.row, bytes * step.pixel};
}

// The tiles and passes that a direct kernel can reach.
struct direct_schedule {
  window_schedule by_channel{};
  window_schedule each_pixel{};  // Adjacent pixels, at a stride along rows of 1 and of 2.
  window_schedule even_pixels{};
  window_schedule picked_pixels{};
  bool has_short_rows = false;  // In NHWC, they go one pixel at a time.
  bool has_epilogue = false;
  bool is_nonlinear = false;
  bool has_padding_lanes = false;
  bool has_phases = false;  // A strided gradient's.

  constexpr explicit operator bool() const {
    return by_channel || has_short_rows || spans_pixels();
  }
  [[nodiscard]] constexpr bool spans_pixels() const {
    return each_pixel || even_pixels || picked_pixels;
  }
  [[nodiscard]] constexpr window_schedule adjacent_pixels(int stride) const {
    return stride == 1 ? each_pixel : even_pixels;
  }
};

constexpr bool has_short_rows(const window_axis& across, index_t channels) {
  return across.outputs <= pixel_tile && channels >= pixel_tile * lanes;
}

// True when rows of blocks of this size can be loaded as they are, at this stride.
constexpr bool has_adjacent_pixels(const conv_call& call, int block, int stride) {
  const conv_geometry& g = call.spec->geometry;
  return (g.group_outputs() == 1 || block == 1) && g.stride.w == stride &&
         call.src.step.pixel == block && call.dst.step.pixel == block;
}

// Hardware foresees a walk through planes, and falls behind only in main memory.
constexpr bool is_beyond_caches(const conv_call& call, bool is_nhwc) {
  return greater(call.src.bytes, call.dst.bytes) > index_t{is_nhwc ? 2 : 8} << 20;
}

// How a call is cut into tasks: bands of rows of bundles of planes.
struct depthwise_bands {
  window_axes axes;
  index_t rows = 0;
  index_t lead = 0;  // Rows more in the first band, so that the others start with a pair.
  index_t bundle_channels = 0;
  task_grid<3> tasks{};

  // `run` channels are adjacent in a vector.
  [[gnu::always_inline]] constexpr depthwise_bands(const conv_call& call, index_t run,
                                                   bool by_channel, bool is_gradient = false)
      : axes(*call.spec, is_gradient) {
    const shape& size = call.dst.size;
    const index_t row_floats = size.w * run;
    // Tiles that go down take few rows at once, the fewer the further apart they lie.
    const index_t most =
        by_channel ? task_floats / row_floats
                   : task_floats / 2 / call.src.step.row / axes.down.stride * axes.down.dilation;
    rows = round_up(even_share(size.h, most), by_channel ? (axes.spread.h == 1 ? 2 : axes.spread.h)
                                                         : narrow_tile * axes.down.period());
    lead = by_channel && axes.spread.h == 1 && axes.down.origin < 0 && size.h > 1 ? 1 : 0;
    const index_t bands = divide_up(size.h - lead, rows);
    // Memory is gone through in its own order.
    const bool planes_next = bands == 1 || call.src.step.plane < call.src.step.row;
    const index_t planes = planes_next ? 4 * task_floats / row_floats / lesser(rows, size.h) : 1;
    bundle_channels = run * even_share(divide_up(size.c, run), planes);
    tasks = {{size.n, divide_up(size.c, bundle_channels), bands}};
  }

  [[nodiscard]] constexpr interval rows_of(index_t band) const {
    return {band == 0 ? 0 : lead + (band * rows),
            lesser(lead + ((band + 1) * rows), axes.down.outputs)};
  }

  // The tiles of all bands: two at either end, and one for those between, which read no padding.
  [[nodiscard]] constexpr window_schedule windows(const window_schedule& possible, bool goes_down,
                                                  bool is_one_vector = false) const {
    const window_axis& down = axes.down;
    const auto of = [&](const window_axis& band) {
      return choose_windows(possible, band, axes.across, goes_down, is_one_vector);
    };
    const auto of_band = [&](index_t band) {
      return of(down.part(rows_of(band).first, rows_of(band).size()));
    };
    const index_t last = tasks.extents[2] - 1;
    const window_schedule outer = union_of(of_band(0), of_band(last));
    if (last < 2) return outer;
    const interval clear = down.clear_of_padding();
    if (last > 3 && (clear.first > rows_of(2).first || clear.last < rows_of(last - 1).first))
      return possible;
    const window_axis inner{rows, down.reach(rows), 0, down.stride, down.taps, down.dilation};
    return union_of(union_of(outer, of(inner)), union_of(of_band(1), of_band(last - 1)));
  }
};

constexpr index_t run_in_vector(const tensor& whole) {
  return whole.block() > 1 && whole.block() < lanes ? lanes : whole.channel_run();
}

// Those of the `possible` tiles and passes that a forward call takes.
constexpr direct_schedule choose_direct(const direct_schedule& possible, const conv_call& call) {
  const bool by_channel = has_channel_lanes(*call.spec, lanes);
  const depthwise_bands bands(call, run_in_vector(call.dst), by_channel);
  direct_schedule chosen{.has_epilogue = !ends_with_clamp(call),
                         .is_nonlinear = call.spec->activation.function > activation::kind::clamp,
                         .has_padding_lanes = call.dst.padded_channels() > call.dst.size.c};
  if (by_channel) {
    chosen.has_short_rows =
        possible.has_short_rows && has_short_rows(bands.axes.across, call.dst.size.c);
    if (!chosen.has_short_rows || call.dst.size.c % lanes != 0)
      chosen.by_channel =
          bands.windows(possible.by_channel, false, run_in_vector(call.dst) == lanes);
    chosen.by_channel.fetches_rows = is_beyond_caches(call, call.dst.channels_last);
    return chosen;
  }
  for (const int stride : {1, 2}) {
    const window_schedule tiles = possible.adjacent_pixels(stride);
    if (tiles && has_adjacent_pixels(call, static_cast<int>(call.dst.block()), stride)) {
      (stride == 1 ? chosen.each_pixel : chosen.even_pixels) = bands.windows(tiles, true);
      return chosen;
    }
  }
  chosen.picked_pixels = bands.windows(possible.picked_pixels, true);
  return chosen;
}

// Covers planes of so many `channels` in all with tiles whose lanes are channels.
template <class Element, int Block, window_schedule Windows, bool HasShortRows>
void sum_planes(plane_set& planes, [[maybe_unused]] index_t channels) {
  constexpr int planes_in_vector = Block > 1 && Block < lanes ? lanes / Block : 1;
  if constexpr (planes_in_vector > 1) {
    using form = channel_lanes<float_products, grouped_planes<planes_in_vector>>;
    const index_t src_apart = planes.src_step.plane;
    const index_t dst_apart = planes.dst_step.plane;
    const index_t present = divide_up(channels, Block);
    planes.src_step.plane *= planes_in_vector;
    planes.dst_step.plane *= planes_in_vector;
    planes.count = present / planes_in_vector;
    sweep<Windows>(planes, form(planes, {src_apart, dst_apart}));
    if (present % planes_in_vector == 0) return;
    planes.skip_planes(planes.count);
    planes.count = 1;
    sweep<Windows>(planes, form(planes, {src_apart, dst_apart, present % planes_in_vector}));
  } else {
    if constexpr (HasShortRows) {
      if (has_short_rows(planes.across, planes.channels)) {
        sum_pixels<Element>(planes);
        if (planes.channels % lanes == 0) return;
        planes.keep_last_vector(sizeof(Element));
      }
    }
    if constexpr (static_cast<bool>(Windows)) {
      sweep<Windows>(planes, channel_lanes<float_products, adjacent_channels<Element>>(planes));
    }
  }
}

using plane_summer = void (*)(plane_set&, index_t channels);

// What `direct_depthwise` needs of a schedule, so that those which differ in their channel tiles
// alone share it.
constexpr direct_schedule without_channel_tiles(direct_schedule whole) {
  const bool has_any = whole.by_channel || whole.has_short_rows;
  whole.by_channel = {.tiles = has_any ? std::uint8_t{1} : std::uint8_t{0}};
  whole.has_short_rows = false;
  return whole;
}

template <class Element, int Block, direct_schedule Schedule>
class direct_depthwise {
  static constexpr bool is_nhwc = Block == all_channels;
  static constexpr int planes_in_vector = Block > 1 && Block < lanes ? lanes / Block : 1;
  static constexpr int pixel_group = is_nhwc ? lanes : lesser(Block, lanes);
  static constexpr bool has_channels = static_cast<bool>(Schedule.by_channel);

 public:
  [[gnu::cold]] static void launch(const conv_call& call, plane_summer sum_planes) {
    const direct_depthwise job(call, sum_planes);
    run_tasks(call.workers, job.bands_.tasks.count(), nanoseconds_of(*call.spec), job);
  }

  // A task is a band of rows of a bundle of planes.
  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    const shape& size = call_.dst.size;
    auto at = bands_.tasks.position(first);
    for (index_t task = first; task < last; ++task, bands_.tasks.advance(at)) {
      const auto [n, bundle, band] = at;
      const index_t c = bundle * bands_.bundle_channels;
      const interval rows = bands_.rows_of(band);
      const patch part{
          n, c, rows.first, 0, lesser(bands_.bundle_channels, size.c - c), rows.size(), size.w};
      if constexpr (has_channels) {
        if (by_channel()) sum_by_channel(part);
      }
      if constexpr (Schedule.spans_pixels()) {
        if (!by_channel()) sum_by_pixel_group(part);
      }
      if constexpr (Schedule.has_epilogue) {
        if (!ends_with_clamp(call_)) finish_in_place<Schedule.is_nonlinear>(call_, part);
      }
      if constexpr (Schedule.has_padding_lanes) clear_padding_lanes(call_.dst, part, 0);
    }
  }

 private:
  direct_depthwise(const conv_call& call, plane_summer sum_planes)
      : call_(call),
        sum_planes_(sum_planes),
        by_channel_(!Schedule.spans_pixels() ||
                    (has_channels && has_channel_lanes(*call.spec, lanes))),
        bands_(call, is_nhwc ? call.dst.size.c : planes_in_vector * Block, by_channel(),
               Schedule.has_phases) {}

  [[nodiscard]] bool by_channel() const {
    return has_channels && (!Schedule.spans_pixels() || by_channel_);
  }

  // `group` channels have their weights side by side.
  [[nodiscard]] plane_set planes_from(const patch& part, index_t c, index_t count, index_t channels,
                                      index_t group) const {
    const conv_geometry& g = call_.spec->geometry;
    const index_t tap = 4 * group;
    return {reinterpret_cast<const std::byte*>(
                call_.src.at<Element>(part.n, by_channel() ? c : c / g.group_outputs(), 0, 0)),
            reinterpret_cast<std::byte*>(call_.dst.at<Element>(part.n, c, part.y, 0)),
            call_.filter + (4 * c * g.taps()),
            channel_table(call_).starts() + c,
            count,
            channels,
            in_bytes(call_.src.step, sizeof(Element)),
            in_bytes(call_.dst.step, sizeof(Element)),
            tap * g.taps(),
            by_channel() ? size2{tap * g.window.w, tap} : size2{tap, tap * g.window.h},
            bands_.axes.down.part(part.y, part.rows),
            bands_.axes.across,
            !Schedule.has_epilogue || ends_with_clamp(call_) ? tile_clamp(call_.spec->activation)
                                                             : tile_clamp{}};
  }

  void sum_by_channel(const patch& part) const {
    const index_t run = is_nhwc ? part.channels : greater(Block, lanes);
    plane_set planes = planes_from(part, part.c, divide_up(part.channels, run), run, lanes);
    planes.is_beyond_caches = planes_in_vector == 1 && is_beyond_caches(call_, is_nhwc);
    if constexpr (Schedule.has_phases) {
      planes.is_doubled = is_doubled_3x3(bands_.axes) &&
                          !(is_nhwc && has_short_rows(planes.across, planes.channels));
      if (bands_.axes.spread != 1 && !planes.is_doubled) return sum_phases(planes, part);
    }
    sum_planes_(planes, part.channels);
  }

  // A strided gradient is a pass of its own for each place of a pixel modulo the stride.
  void sum_phases(const plane_set& planes, const patch& part) const {
    for (index_t y = 0; y < lesser(bands_.axes.spread.h, part.rows); ++y) {
      const window_axis::thinned down = planes.down.unstuffed(y, bands_.axes.spread.h);
      for (index_t x = 0; x < lesser(bands_.axes.spread.w, part.columns); ++x) {
        const window_axis::thinned across = planes.across.unstuffed(x, bands_.axes.spread.w);
        plane_set phase = planes;
        phase.down = down.axis;
        phase.across = across.axis;
        phase.dst += (y * planes.dst_step.row) + (x * planes.dst_step.pixel);
        phase.dst_step.row *= bands_.axes.spread.h;
        phase.dst_step.pixel *= bands_.axes.spread.w;
        phase.weights +=
            (down.first_tap * planes.tap_step.h) + (across.first_tap * planes.tap_step.w);
        phase.tap_step.h *= down.tap_step;
        phase.tap_step.w *= across.tap_step;
        sum_planes_(phase, part.channels);
      }
    }
  }

  template <int RowStride>
  [[nodiscard]] bool sweep_adjacent(plane_set& planes) const {
    constexpr window_schedule windows = Schedule.adjacent_pixels(RowStride);
    if constexpr (static_cast<bool>(windows)) {
      if (has_adjacent_pixels(call_, Block, RowStride)) {
        sweep<windows>(planes, adjacent_pixel_lanes<Block, RowStride>(planes));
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
    return 4 * lesser(bands_.rows * bands_.axes.down.stride, call_.src.size.h) * step.row;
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
      if (sweep_adjacent<1>(planes) || sweep_adjacent<2>(planes)) continue;
      if constexpr (static_cast<bool>(Schedule.picked_pixels)) {
        sweep<Schedule.picked_pixels>(
            planes, picked_pixel_lanes<pixel_group>(planes, lesser(pixel_group, end - c),
                                                    c % multiplier, multiplier));
      } else {
        left_schedule();
      }
    }
  }

  const conv_call& call_;
  plane_summer sum_planes_;
  bool by_channel_;
  depthwise_bands bands_;
};

template <class Element, int Block, direct_schedule Schedule>
status run_direct(const conv_call& call) {
  using job = direct_depthwise<Element, Block, without_channel_tiles(Schedule)>;
  plane_summer tiles = nullptr;
  if constexpr (Schedule.by_channel || Schedule.has_short_rows)
    tiles = &sum_planes<Element, Block, Schedule.by_channel, Schedule.has_short_rows>;
  cold_call (&job::launch)(call, tiles);
  return {};
}
