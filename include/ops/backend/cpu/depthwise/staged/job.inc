// Depthwise through scratch, for halves, 8-bit codes and data gradients. It stages a band of one
// vector of channels at a time, and sweeps it with channel lanes.

// `Taps` and `Stride` are along rows, and 0 for any. They choose among the tiles for codes, and
// `Windows` serve what those do not take.
template <class Products, int Taps, int Stride, window_schedule Windows>
class staged_depthwise {
  static constexpr int depth = Products::depth;

  // Offsets into a worker's scratch, which starts with the sums. The totals of long sums follow
  // its end.
  struct scratch_map {
    checked more_sums;
    checked inputs;
    checked codes;
    checked end;

    constexpr explicit scratch_map(const band_size& band) {
      more_sums = checked(((band.rows * band.columns) + 4) * vector_bytes).in_whole_cache_lines();
      inputs = more_sums * 2;
      const index_t rows = depth == 1 ? band.staged_rows : (band.staged_rows / 2) + 2;
      codes = (inputs + (checked(rows) * (band.staged_columns + 4) + 8) * vector_bytes)
                  .in_whole_cache_lines();
      end = depth == 1 ? codes
                       : (codes + (checked(band.staged_rows) * band.staged_columns + 4) * lanes)
                             .in_whole_cache_lines();
    }
  };

 public:
  [[gnu::noinline]] static constexpr checked scratch_bytes(const conv_spec& spec) {
    const scratch_map map(band_size(window_axes(spec), depth));
    const checked terms = checked(passes_of(spec)) * spec.geometry.taps();
    return map.end + (depth == 1 ? blocked_sums::totals_size(map.more_sums, terms) : 0);
  }

  [[gnu::noinline]] static void launch(const conv_call& call, const conv_io& io,
                                       index_t first_channel = 0) {
    const staged_depthwise job(call, io, first_channel);
    run_tasks(call.workers, job.tasks_.count(), nanoseconds_of(*call.spec), job);
  }

  // A dilated window skips rows, so the output's rows are dealt into phases that have no dilation.
  // A task is one band of one phase, in a slab of channels.
  void run(index_t first, index_t last, std::byte* scratch) const {
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [n, slab, phase, row, column] = at;
      const window_axis::sampled down = axes_.down.undilated(phase);
      const index_t c = first_channel_ + (slab * slab_channels_);
      const index_t y = row * band_.rows;
      const index_t x = column * band_.columns;
      if (y >= down.axis.outputs) continue;
      const patch part{n,
                       0,
                       y,
                       x,
                       0,
                       lesser(band_.rows, down.axis.outputs - y),
                       lesser(band_.columns, axes_.across.outputs - x)};
      const interval channels{c, lesser(c + slab_channels_, call_.dst.size.c)};
      if (axes_.down.period() == 1) {
        run_band(call_, part, channels, down, scratch);
      } else {
        run_band(rows_of_phase(phase), part, channels, down, scratch);
      }
    }
  }

 private:
  staged_depthwise(const conv_call& call, const conv_io& io, index_t first_channel)
      : call_(call),
        io_(io),
        axes_(*call.spec),
        band_(axes_, depth),
        map_(band_),
        first_channel_(first_channel),
        passes_(passes_of(*call.spec)),
        repeats_(call.spec->role == conv_role::forward ? call.spec->geometry.group_outputs() : 1),
        weights_step_(group_weight_bytes(call.spec->geometry, lanes, depth).value()) {
    if constexpr (depth > 1) {
      if constexpr (Stride != 2) code_tile_ = code_tile_for<Products, Taps, 1>(axes_);
      if constexpr (Stride != 1) {
        if (axes_.across.stride == 2) code_tile_ = code_tile_for<Products, Taps, 2>(axes_);
      }
      requantizes_ = code_tile_.to_codes != nullptr && byte_requantizer::suits(*call.spec) &&
                     !has_addends(call) && passes_ == 1;
      if (requantizes_) requantize_ = byte_requantizer(call);
    }
    // A slab has whole cache lines of each pixel, and enough work to hide a band's set-up.
    const shape& size = call.dst.size;
    const index_t least = call.dst.channels_last ? cache_line : greater(call.dst.block(), lanes);
    slab_channels_ =
        round_up(even_share(size.c, 8 * finish_capacity / band_.rows / band_.columns), least);
    const index_t period = axes_.down.period();
    tasks_ = {{size.n, divide_up(size.c - first_channel, slab_channels_), lesser(period, size.h),
               divide_up(divide_up(size.h, period), band_.rows), divide_up(size.w, band_.columns)}};
  }

  [[nodiscard]] conv_call rows_of_phase(index_t phase) const {
    conv_call call = call_;
    for (tensor* each : {&call.dst, &call.full_bias, &call.residual}) {
      if (each->data == nullptr) continue;
      each->data += phase * each->step.row * (each->bits / 8);
      each->step.row *= axes_.down.period();
    }
    return call;
  }

  // The inputs that an axis reads, and the axis renumbered to start at the first of them.
  static interval renumber(window_axis& axis, bool with_padding) {
    interval read{axis.origin, axis.origin + axis.reach(axis.outputs)};
    if (!with_padding)
      read = {bounded(read.first, 0, axis.inputs), bounded(read.last, 0, axis.inputs)};
    axis.origin -= read.first;
    axis.inputs = read.size();
    return read;
  }

  void run_band(const conv_call& call, patch part, interval channels,
                const window_axis::sampled& down, std::byte* scratch) const {
    plane_set planes{};
    planes.count = 1;
    planes.channels = lanes;
    planes.weights_step = weights_step_;
    planes.tap_step = {axes_.across.taps * vector_bytes, vector_bytes};
    planes.down = down.axis.part(part.y, part.rows);
    planes.across = axes_.across.part(part.x, part.columns);
    // Quads have their zero point in the bias, so they must read the padding. Tiles for codes read
    // it too, unless they loop over the rows.
    const interval rows = renumber(planes.down, depth == 4 || code_tile_.reads_every_row);
    const interval columns = renumber(planes.across, depth == 4 || code_tile_.to_sums != nullptr);
    const index_t dilation = axes_.down.dilation;
    staged_band band{part.n,
                     {rows.size(), down.first_input + (rows.first * dilation), dilation,
                      axes_.spread.h, call.src.size.h},
                     {columns.size(), columns.first, 1, axes_.spread.w, call.src.size.w},
                     {0, 0, repeats_, passes_, 0}};
    if constexpr (depth == 1) {
      float_stager stage(call.src, io_.read_src, scratch + map_.inputs.value());
      run_groups(call, part, channels, band, planes, stage, scratch);
    } else {
      word_stager<depth> stage(call, io_.read_src, band, scratch + map_.inputs.value(),
                               scratch + map_.codes.value());
      channels.first = run_groups_in_place(call, part, channels, band, planes, stage);
      run_groups(call, part, channels, band, planes, stage, scratch);
    }
  }

  // The usual case, with the least to do between groups. Gives the first channel that is left.
  index_t run_groups_in_place(const conv_call& call, patch part, interval channels,
                              staged_band& band, plane_set& planes,
                              const word_stager<depth>& stage) const {
    part.c = band.channels.first = channels.first;
    part.channels = band.channels.count = channels.size() / lanes * lanes;
    if (!requantizes_ || !stage.reads_in_place(band) || !four_pixels::suit(call.dst, part))
      return channels.first;
    stage.describe(planes);
    const channel_table table(call);
    code_rows rows = rows_of(planes);
    rows.requantize = &requantize_;
    rows.out_pixels = four_pixels::of(call.dst);
    rows.out_row_step = call.dst.step.row;
    const index_t end = part.c + part.channels;
    for (index_t c = part.c; c < end; c += lanes) {
      stage.stage_from(band, c);
      rows.weights = call.filter + (c / lanes * weights_step_);
      rows.starts = table.starts() + c;
      rows.multipliers = table.multipliers() + c;
      rows.out = call.dst.at<std::byte>(part.n, c, part.y, part.x);
      code_tile_.to_codes(rows);
    }
    clear_padding_lanes(call.dst, part,
                        static_cast<std::uint8_t>(call.spec->quantization.dst.zero_point));
    return end;
  }

  template <class Stager>
  void run_groups(const conv_call& call, patch part, interval channels, staged_band& band,
                  plane_set& planes, const Stager& stage, std::byte* scratch) const {
    static constexpr std::uint32_t zeros[lanes]{};
    const channel_table table(call);
    for (part.c = channels.first; part.c < channels.last; part.c += lanes) {
      part.channels = lesser(lanes, channels.last - part.c);
      band.channels.first = part.c;
      band.channels.count = part.channels;
      blocked_sums blocks(scratch, scratch + map_.end.value(), part.pixels());
      for (index_t pass = 0; pass < passes_; ++pass) {
        if constexpr (depth == 1) blocks.make_room(axes_.down.taps * axes_.across.taps);
        band.channels.offset = pass;
        stage(band, planes);
        planes.weights = call.filter + (((part.c / lanes * passes_) + pass) * weights_step_);
        planes.starts = pass == 0 ? table.starts() + part.c : zeros;
        if (depth > 1 && requantizes_) {
          sum_to_codes(call, part, planes, scratch);
          break;
        }
        sum_to_scratch(part, planes, scratch + (pass == 0 ? 0 : map_.more_sums.value()));
        if (pass > 0) add_more_sums(part.pixels(), scratch);
        if (pass + 1 < passes_) continue;
        if constexpr (depth == 1) blocks.finish();
        io_.finish(call, io_, part, scratch, lanes);
      }
    }
  }

  [[nodiscard]] static code_rows rows_of(const plane_set& planes) {
    return {reinterpret_cast<const words*>(planes.src),
            planes.src_step.row / vector_bytes,
            planes.down,
            planes.across,
            planes.weights,
            planes.weights_step,
            planes.starts,
            nullptr,
            nullptr,
            planes.dst,
            {planes.dst_step.pixel},
            planes.dst_step.row};
  }

  void sum_to_scratch(const patch& part, plane_set& planes, std::byte* sums) const {
    planes.dst = sums;
    planes.dst_step = {0, 0, part.columns * vector_bytes, vector_bytes};
    if (depth > 1 && code_tile_.to_sums != nullptr) return code_tile_.to_sums(rows_of(planes));
    if constexpr (static_cast<bool>(Windows)) {
      sweep<Windows>(planes, channel_lanes<Products>(planes));
    } else {
      left_schedule();
    }
  }

  // For tiles that requantize.
  void sum_to_codes(const conv_call& call, const patch& part, const plane_set& planes,
                    std::byte* scratch) const {
    const tensor& dst = call.dst;
    code_rows rows = rows_of(planes);
    rows.multipliers = channel_table(call).multipliers() + part.c;
    rows.requantize = &requantize_;
    const bool direct = four_pixels::suit(dst, part);
    rows.out = direct ? dst.at<std::byte>(part.n, part.c, part.y, part.x) : scratch;
    rows.out_pixels = direct ? four_pixels::of(dst) : four_pixels{};
    rows.out_row_step = direct ? dst.step.row : part.columns * lanes;
    code_tile_.to_codes(rows);
    if (!direct) io_.write_dst(dst, part, {scratch, lanes, part});
    clear_padding_lanes(dst, part,
                        static_cast<std::uint8_t>(call.spec->quantization.dst.zero_point));
  }

  void add_more_sums(index_t pixels, std::byte* scratch) const {
    auto* const sums = reinterpret_cast<typename Products::vector*>(scratch);
    for (index_t i = 0; i < pixels; ++i)
      sums[i] += sums[(map_.more_sums.value() / vector_bytes) + i];
  }

  byte_requantizer requantize_;
  const conv_call& call_;
  const conv_io& io_;
  window_axes axes_;
  band_size band_;
  scratch_map map_;
  index_t first_channel_;
  index_t passes_;
  index_t repeats_;
  index_t weights_step_;
  index_t slab_channels_ = 0;
  code_tile code_tile_;
  bool requantizes_ = false;
  task_grid<5> tasks_{};
};
