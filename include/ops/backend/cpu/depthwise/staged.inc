// Depthwise through scratch, for halves, 8-bit codes and data gradients. It stages a band of one
// vector of channels, sweeps it with channel lanes, and leaves the sums to the shared epilogue.

template <class Products, class Choice>
class staged_depthwise {
  static constexpr int depth = Products::depth;
  // Quads have their zero point in the bias, so they must read the padding. The others skip it.
  static constexpr bool stages_padding = depth == 4;

  // Offsets into a worker's scratch, which starts with the sums.
  struct scratch_map {
    checked more_sums;
    checked inputs;
    checked codes;
    checked end;

    explicit scratch_map(const band_size& band) {
      more_sums = checked(band.rows * band.columns * vector_bytes).in_whole_cache_lines();
      inputs = more_sums * 2;
      const index_t rows = depth == 1 ? band.staged_rows : (band.staged_rows / 2) + 2;
      codes = (inputs + checked(rows) * (band.staged_columns + 4) * vector_bytes).in_whole_cache_lines();
      end = depth == 1 ? codes
                       : (codes + (checked(band.staged_rows) * band.staged_columns + 4) * lanes)
                             .in_whole_cache_lines();
    }
  };

 public:
  static checked scratch_bytes(const conv_spec& spec) {
    return scratch_map(band_size(window_axes(spec), depth)).end;
  }
  static checked filter_bytes(const conv_spec& spec) {
    return group_weight_bytes(spec.geometry, lanes, depth) * divide_up(spec.dst_shape().c, lanes) *
           passes_of(spec);
  }

  [[gnu::noinline]] static void launch(const conv_call& call, const conv_io& io) {
    const staged_depthwise job(call, io);
    run_tasks(call.crew, job.tasks_.count(), nanoseconds_of(*call.spec), job);
  }

  void run(index_t first, index_t last, std::byte* scratch) const {
    const shape& size = call_.dst.size;
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [n, outer, row, column, inner] = at;
      const index_t c = (outer + inner) * lanes;
      const index_t y = row * band_.rows;
      const index_t x = column * band_.columns;
      compute({n, c, y, x, lesser(lanes, size.c - c), lesser(band_.rows, size.h - y),
               lesser(band_.columns, size.w - x)},
              scratch);
    }
  }

 private:
  staged_depthwise(const conv_call& call, const conv_io& io)
      : call_(call),
        io_(io),
        axes_(*call.spec),
        band_(axes_, depth),
        map_(band_),
        passes_(passes_of(*call.spec)),
        repeats_(call.spec->role == conv_role::forward ? call.spec->geometry.group_outputs() : 1),
        weights_step_(group_weight_bytes(call.spec->geometry, lanes, depth).value()) {
    // Channels that share cache lines go one after the other.
    const index_t groups = divide_up(call.dst.size.c, lanes);
    const bool channels_inside = call.dst.channel_run() > lanes;
    tasks_ = {{call.dst.size.n, channels_inside ? 1 : groups, divide_up(call.dst.size.h, band_.rows),
               divide_up(call.dst.size.w, band_.columns), channels_inside ? groups : 1}};
  }

  void compute(const patch& part, std::byte* scratch) const {
    plane_set planes{};
    planes.count = 1;
    planes.channels = lanes;
    planes.weights_step = weights_step_;
    planes.weights = call_.filter + (part.c / lanes * passes_ * weights_step_);
    planes.starts = channel_table(call_).starts() + part.c;
    // Only a data gradient comes here with f32, and it has no epilogue.
    if (depth == 1 && call_.dst.bits == 32 && passes_ == 1 && in_whole_vectors(call_.dst, part)) {
      planes.dst = reinterpret_cast<std::byte*>(call_.dst.at<float>(part.n, part.c, part.y, part.x));
      planes.dst_step = in_bytes(call_.dst.step);
      sum(part, 0, planes, scratch);
      clear_padding_lanes(call_.dst, part, 0);
      return;
    }
    planes.dst = scratch;
    planes.dst_step = {0, 0, part.columns * vector_bytes, vector_bytes};
    sum(part, 0, planes, scratch);
    for (index_t pass = 1; pass < passes_; ++pass) {
      const words zeros{};
      planes.starts = reinterpret_cast<const std::uint32_t*>(&zeros);
      planes.weights += weights_step_;
      planes.dst = scratch + map_.more_sums.value();
      sum(part, pass, planes, scratch);
      using vector = typename Products::vector;
      for (index_t i = 0; i < part.pixels(); ++i) {
        reinterpret_cast<vector*>(scratch)[i] += reinterpret_cast<const vector*>(planes.dst)[i];
      }
    }
    io_.finish(call_, io_, part, scratch, lanes);
  }

  // The inputs that an axis reads, and the axis renumbered to start at the first of them.
  static interval renumber(window_axis& axis) {
    interval read{axis.origin, axis.origin + axis.reach(axis.outputs)};
    if constexpr (!stages_padding) {
      read = {bounded(read.first, 0, axis.inputs), bounded(read.last, 0, axis.inputs)};
    }
    axis.origin -= read.first;
    axis.inputs = read.size();
    return read;
  }

  // Rows that a dilated window skips are not staged: each period of output rows goes on its own.
  void sum(const patch& part, index_t pass, plane_set planes, std::byte* scratch) const {
    const window_axis down = axes_.down.part(part.y, part.rows);
    planes.across = axes_.across.part(part.x, part.columns);
    const interval columns = renumber(planes.across);
    const index_t row_step = planes.dst_step.row;
    const index_t period = down.period();
    planes.dst_step.row *= period;
    for (index_t i = 0; i < lesser(period, part.rows); ++i, planes.dst += row_step) {
      const window_axis::sampled sampled = down.undilated(i);
      planes.down = sampled.axis;
      const interval rows = renumber(planes.down);
      const staged_band band{
          part.n,
          {rows.size(), sampled.first_input + (rows.first * down.dilation), down.dilation,
           axes_.spread.h, call_.src.size.h},
          {columns.size(), columns.first, 1, axes_.spread.w, call_.src.size.w},
          {part.c, part.channels, repeats_, passes_, pass}};
      if constexpr (depth == 1) {
        stage_floats(band, planes, scratch);
      } else {
        stage_words(band, planes, scratch);
      }
      sweep<Choice>(planes, channel_lanes<Products>(planes));
    }
  }

  [[nodiscard]] bool lies_ready(const staged_band& band) const {
    return axes_.spread == 1 && band.channels.are_plain() &&
           in_whole_vectors(call_.src, band.pixels());
  }

  void stage_floats(const staged_band& band, plane_set& planes, std::byte* scratch) const {
    if (call_.src.bits == 32 && lies_ready(band)) {
      const patch read = band.pixels();
      planes.src = reinterpret_cast<std::byte*>(call_.src.at<float>(read.n, read.c, read.y, read.x));
      planes.src_step = in_bytes(call_.src.step);
      planes.src_step.row *= band.down.pixel_step;
      return;
    }
    auto* const inputs = reinterpret_cast<float*>(scratch + map_.inputs.value());
    stage_band(call_.src, io_.read_src, band, 0, inputs);
    planes.src = reinterpret_cast<const std::byte*>(inputs);
    planes.src_step = {0, 0, band.across.slots * vector_bytes, vector_bytes};
  }

  void stage_words(staged_band band, plane_set& planes, std::byte* scratch) const {
    const conv_spec& spec = *call_.spec;
    const index_t pitch = greater(band.across.slots, 4);
    const index_t word_rows = (band.down.slots + 1) / 2;
    auto* const inputs = reinterpret_cast<words*>(scratch + map_.inputs.value());
    planes.src = reinterpret_cast<const std::byte*>(inputs);
    planes.src_step = {0, 0, pitch * vector_bytes, vector_bytes};
    planes.down.inputs = word_rows;

    row_interleaver<depth> interleave{nullptr, 0, {0, band.down.slots}, sign_flip(spec),
                                      unsigned_zero_point(spec)};
    interval columns{0, band.across.slots};
    const bool crops_padding = axes_.spread == 1 && band.across.pixels >= 4;
    if (crops_padding) {
      interleave.present = {band.down.first_slot, band.down.first_slot + band.down.pixels};
      columns = {band.across.first_slot, band.across.first_slot + band.across.pixels};
      for (staged_axis* axis : {&band.down, &band.across}) {
        axis->slots = axis->pixels;
        axis->first_slot = 0;
      }
    }
    if (crops_padding && call_.src.step.pixel == lanes && lies_ready(band)) {
      const patch read = band.pixels();
      interleave.first_row = call_.src.at<std::byte>(read.n, read.c, read.y, read.x);
      interleave.row_step = call_.src.step.row * band.down.pixel_step;
    } else {
      auto* const codes = reinterpret_cast<std::uint8_t*>(scratch + map_.codes.value());
      stage_band(call_.src, io_.read_src, band,
                 static_cast<std::uint8_t>(spec.quantization.src.zero_point), codes);
      interleave.first_row = reinterpret_cast<const std::byte*>(codes);
      interleave.row_step = band.across.slots * lanes;
    }
    interleave(columns.size(), inputs + columns.first, pitch, word_rows);
    if constexpr (stages_padding) {
      const words zeros = words{} + (interleave.zero * 0x01010101U);
      for (const interval padding : {interval{0, columns.first}, interval{columns.last, pitch}}) {
        for (index_t x = padding.first; x < padding.last; ++x) {
          for (index_t r = 0; r < word_rows; ++r) inputs[(r * pitch) + x] = zeros;
        }
      }
    }
  }

  const conv_call& call_;
  const conv_io& io_;
  window_axes axes_;
  band_size band_;
  scratch_map map_;
  index_t passes_;
  index_t repeats_;
  index_t weights_step_;
  task_grid<5> tasks_{};
};
