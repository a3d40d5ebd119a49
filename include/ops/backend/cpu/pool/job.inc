// Pooling in two passes per row of outputs: down the window into a padded line, and then across.
// Both are elementwise along runs, so every layout fills its vectors.

template <class Element, pooling Kind>
class pool_job {
  using rule = std::conditional_t<Kind == pooling::maximum, largest<Element>, total<Element>>;
  using cell = typename rule::cell;
  static constexpr index_t cell_bytes = sizeof(cell);
  static constexpr index_t width = vector_bytes / cell_bytes;

  static constexpr checked line_bytes(const pool_spec& spec) {
    const layout order = spec.key.layout.src;
    const index_t run = order.is_channels_last() ? spec.input.c : order.block();
    return (checked(spec.pad.left + spec.input.w + spec.pad.right) * run * cell_bytes +
            vector_bytes)
        .in_whole_cache_lines();
  }

 public:
  static constexpr void describe(pool_spec& spec) {
    spec.workspace.per_worker = line_bytes(spec) * 2;
    spec.run = &launch;
  }

  // A task is a row of one run of channels.
  void run(index_t first, index_t last, std::byte* scratch) const {
    auto* const line = reinterpret_cast<cell*>(scratch);
    auto* const results = reinterpret_cast<cell*>(scratch + line_bytes(spec_).value());
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [n, plane, y] = at;
      const index_t c = plane * run_;
      const index_t top = (y * spec_.stride.h) - spec_.pad.top;
      const interval rows{greater(top, 0), lesser(top + spec_.window.h, spec_.input.h)};
      fold_down(call_.src.at<Element>(n, c, rows.first, 0), rows.size(), line);
      write_row(fold_across(line, results), rows.size(), call_.dst.at<Element>(n, c, y, 0));
      clear_padding_lanes(call_.dst, {n, c, y, 0, run_, 1, spec_.output.w},
                          static_cast<std::uint8_t>(spec_.dst.zero_point));
    }
  }

 private:
  explicit pool_job(const weightless_call& call)
      : call_(call),
        spec_(call.spec_as<pool_spec>()),
        run_(call.src.channel_run()),
        clear_(steps_inside(-spec_.pad.left, spec_.stride.w, spec_.output.w,
                            spec_.input.w + 1 - spec_.window.w)),
        tasks_{{spec_.output.n, divide_up(spec_.output.c, run_), spec_.output.h}} {}

  static status launch(const weightless_call& call) {
    const pool_job job(call);
    run_tasks(call.workers, job.tasks_.count(), call.src.bytes / 16, job);
    return {};
  }

  static void fill_padding(cell* to, index_t count) {
    for (index_t i = 0; i < count; i += width) store_whole(to + i, rule::neutral());
  }

  // From left to right, because each part may write on into the next.
  void fold_down(const Element* from, index_t rows, cell* line) const {
    const strides& step = call_.src.step;
    const index_t columns = spec_.input.w;
    fill_padding(line, spec_.pad.left * run_);
    line += spec_.pad.left * run_;
    fold<rule, false>(from, line,
                      step.pixel == run_ ? folding{columns * run_, rows, step.row}
                                         : folding{run_, rows, step.row, columns, step.pixel});
    fill_padding(line + (columns * run_), spec_.pad.right * run_);
  }

  // Gives the cells of the outputs, which are in one of the two lines.
  const cell* fold_across(cell* line, cell* results) const {
    const index_t outputs = spec_.output.w;
    const index_t step = spec_.stride.w * run_;
    if (spec_.stride.w > 1 && 2 * step > width) {
      fold<rule, true>(line, results, {run_, spec_.window.w, run_, outputs, step});
      return results;
    }
    // Short pixels fill vectors only if the windows between the strides are folded too.
    fold<rule, true>(line, results, {((outputs - 1) * step) + run_, spec_.window.w, run_});
    if (step == run_) return results;
    copy_runs({reinterpret_cast<std::byte*>(results), step * cell_bytes},
              {reinterpret_cast<std::byte*>(line), run_ * cell_bytes}, run_ * cell_bytes, outputs);
    return line;
  }

  void write_row(const cell* from, index_t rows, Element* to) const {
    const index_t step = call_.dst.step.pixel;
    for (index_t x = 0, pixels = 0; x < spec_.output.w; x += pixels) {
      const index_t left = (x * spec_.stride.w) - spec_.pad.left;
      const index_t columns = lesser(left + spec_.window.w, spec_.input.w) - greater(left, 0);
      // Neighbours go together if their windows hold as many inputs, or that does not matter.
      const index_t alike = Kind == pooling::maximum ? spec_.output.w
                            : clear_.contains(x)     ? clear_.last - x
                                                     : 1;
      pixels = step == run_ ? alike : 1;
      write_run(from + (x * run_), to + (x * step), pixels * run_, rows * columns);
    }
  }

  // Each cell has folded this many `inputs`.
  [[gnu::always_inline]] void write_run(const cell* from, Element* to, index_t count,
                                        [[maybe_unused]] index_t inputs) const {
    if constexpr (sizeof(cell) == 1) {
      std::memcpy(to, from, static_cast<std::size_t>(count));
    } else {
      const index_t divisor = spec_.counts_padding ? spec_.window.h * spec_.window.w : inputs;
      const floats factor = splat(spec_.src.scale / spec_.dst.scale / static_cast<float>(divisor));
      const code_range range(spec_.key.types.dst, spec_.dst.zero_point);
      const auto zeros = static_cast<std::uint32_t>(inputs * spec_.src.zero_point);
      const std::int32_t zero_point = spec_.dst.zero_point;
      for (index_t i = 0; i < count; i += lanes) {
        auto v = load(from + i);
        if constexpr (std::is_integral_v<Element>) {
          const floats sum = to_floats(as<ints>(as<words>(v) - zeros));
          v = round_to_ints(range.saturate(sum * factor)) + zero_point;
        } else if constexpr (Kind == pooling::mean) {
          v *= factor;
        }
        i + lanes <= count ? store(to + i, v) : store_first(to + i, v, count - i);
      }
    }
  }

  const weightless_call& call_;
  const pool_spec& spec_;
  index_t run_;
  interval clear_;  // The outputs of a row that read no padding.
  task_grid<3> tasks_;
};

template <class Problem, pooling Kind, class Config>
constexpr void prepare(target /*isa*/, pool_operator<Problem, Kind> /*operator*/, Config /*kernel*/,
                       pool_spec& spec) {
  pool_job<storage_t<typename Config::src>, Kind>::describe(spec);
}
