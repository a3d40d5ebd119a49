// reduce. The lanes are either neighbouring elements of one result, which are merged at the end, or
// neighbouring results.

// What each lane has made of its elements so far.
template <reduction Kind, class Element>
class reducer {
  using values = pack<Element>;
  using places = pack<std::int32_t>;
  using limits = std::numeric_limits<Element>;
  static constexpr bool is_sum = Kind == reduction::sum || Kind == reduction::mean;
  static constexpr bool goes_by_blocks = is_sum && values::is_float;
  static constexpr std::int32_t nowhere = prefers_last(Kind) ? -1 : 0x7FFFFFFF;

 public:
  static constexpr Element neutral() {
    if (is_sum || Kind == reduction::product) return is_sum ? 0 : 1;
    if (seeks_largest(Kind)) return limits::has_infinity ? -limits::infinity() : limits::min();
    return limits::has_infinity ? limits::infinity() : limits::max();
  }

  reducer() : value_(neutral()), total_(0), place_(nowhere) {}

  // Lanes past `count` take no part.
  void add(values x, places place, index_t count) {
    if (rarely(count < lanes)) {
      const auto is_present = places(lane_numbers()) < count;
      x = select(is_present, x, neutral());
      place = select(is_present, place, nowhere);
    }
    merge(x, place);
    if constexpr (goes_by_blocks) {
      if (rarely(++terms_ % sum_block_terms == 0)) carry(total_.raw, value_.raw);
    }
  }

  void end(bool merges_lanes) {
    if constexpr (goes_by_blocks) value_ = value_ + total_;
    for (int apart = 1; merges_lanes && apart < lanes; apart *= 2)
      merge(value_.exchanged(apart), place_.exchanged(apart));
  }

  [[nodiscard]] auto result([[maybe_unused]] index_t count) const {
    if constexpr (gives_index(Kind)) {
      return place_;
    } else if constexpr (Kind == reduction::mean) {
      return fn::div<>::of(value_, values(static_cast<Element>(count)));
    } else {
      return value_;
    }
  }

 private:
  void merge(const values& x, [[maybe_unused]] const places& place) {
    if constexpr (is_sum) {
      value_ = fn::add<>::of(value_, x);
    } else if constexpr (Kind == reduction::product) {
      value_ = fn::mul<>::of(value_, x);
    } else if constexpr (!gives_index(Kind)) {
      value_ = seeks_largest(Kind) ? maximum(x, value_) : minimum(x, value_);
    } else {
      const auto is_nan = fn::is_nan<>::of(x);
      const auto was_nan = fn::is_nan<>::of(value_);
      const auto is_beyond =
          (seeks_largest(Kind) ? x > value_ : x < value_) || (is_nan && !was_nan);
      const auto is_preferred = prefers_last(Kind) ? place > place_ : place < place_;
      const auto wins = is_beyond || ((x == value_ || (is_nan && was_nan)) && is_preferred);
      value_ = select(wins, x, value_);
      place_ = select(wins, place, place_);
    }
  }

  values value_;
  values total_;
  places place_;
  index_t terms_ = 0;
};

struct reduce_schedule {
  bool lanes_are_terms = false;
  bool lanes_are_results = false;
  bool has_gaps = false;  // Between the lanes of the input.
};

constexpr bool lanes_are_results(const reduce_spec& spec) {
  const walk_ref kept = spec.kept.ref();
  const walk_ref reduced = spec.reduced.ref();
  const index_t bytes = spec.arrays[1].element_bytes;
  if (reduced.step(0, 0) == bytes && 2 * reduced.extent(0) >= lanes) return false;
  return kept.extent(0) > 1 && (kept.step(0, 1) == bytes || kept.extent(0) > reduced.extent(0));
}

template <reduction Kind, class Function, reduce_schedule Schedule, class Output, class Input>
class reduce_job {
  using computed = decltype(Function::apply(std::declval<const pack_of<Input>&>()));
  using term = typename std::remove_cvref_t<computed>::element;
  static constexpr bool has_masks = std::is_same_v<term, bool>;

 public:
  static errc launch(const array_call& call) {
    const reduce_job job(call);
    run_tasks(call.workers, job.tasks_.count(), job.kept_.cells() * job.reduced_.cells() / 4, job);
    return errc::ok;
  }

  // A task is one result, or one vector of them.
  [[gnu::flatten]] void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    const index_t together = by_results() ? lanes : 1;
    index_t offsets[2]{};
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      if (task == first || at[1] == 0) {
        offsets[0] = offsets[1] = 0;
        kept_.locate(at[0], 1, offsets);
      }
      const index_t x = at[1] * together;
      const index_t results = lesser(together, kept_.extent(0) - x);
      write_apart<Output>(
          data_[0] + offsets[0] + (x * kept_.step(0, 0)), kept_.step(0, 0),
          as_result<Output>(fold(data_[1] + offsets[1] + (x * kept_.step(0, 1)), results)),
          results);
    }
  }

 private:
  explicit reduce_job(const array_call& call)
      : data_(call.data),
        kept_(call.spec_as<reduce_spec>().kept.ref()),
        reduced_(call.spec_as<reduce_spec>().reduced.ref()),
        by_results_(lanes_are_results(call.spec_as<reduce_spec>())),
        lines_(reduced_.cells(1)),
        tasks_{{kept_.cells(1), divide_up(kept_.extent(0), by_results_ ? lanes : 1)}} {}

  [[nodiscard]] bool by_results() const {
    return Schedule.lanes_are_results && (!Schedule.lanes_are_terms || by_results_);
  }

  [[nodiscard]] auto fold(const std::byte* first, index_t results) const {
    const index_t length = reduced_.extent(0);
    const index_t step = reduced_.step(0, 0);
    const index_t lane_step = !Schedule.has_gaps ? bytes_of<Input>
                              : by_results()     ? kept_.step(0, 1)
                                                 : step;
    reducer<Kind, std::conditional_t<has_masks, std::int32_t, term>> folded;
    for (index_t line = 0; line < lines_; ++line) {
      index_t offset = 0;
      if (line > 0) reduced_.locate(line, 1, &offset);
      for (index_t i = 0; i < length; i += by_results() ? 1 : lanes) {
        const index_t count = by_results() ? results : lesser(lanes, length - i);
        const auto given = read_apart<Input>(first + offset + (i * step), lane_step, count);
        const ints place = (by_results() ? ints{} : lane_numbers()) + static_cast<std::int32_t>(i);
        if constexpr (has_masks) {
          folded.add(fn::cast<i32>::of(Function::apply(given)), place, count);
        } else {
          folded.add(Function::apply(given), place, count);
        }
      }
    }
    folded.end(!by_results());
    return folded.result(length * lines_);
  }

  std::byte* const* data_;
  walk_ref kept_;
  walk_ref reduced_;
  bool by_results_;
  index_t lines_;
  task_grid<2> tasks_;
};

template <reduction Kind, class Function, class Signature>
constexpr reduce_schedule choose(target /*isa*/, reduce_op<Kind, Function, Signature> /*operator*/,
                                 const reduce_spec& spec) {
  const bool by_results = lanes_are_results(spec);
  const index_t step = by_results ? spec.kept.ref().step(0, 1) : spec.reduced.ref().step(0, 0);
  return {!by_results, by_results, step != spec.arrays[1].element_bytes};
}

template <reduction Kind, class Function, class Output, class Input, class Schedule>
constexpr array_entry array_entry_of(target /*isa*/,
                                     reduce_op<Kind, Function, Output(Input)> /*operator*/,
                                     Schedule /*held*/, const reduce_spec& /*spec*/) {
  [[maybe_unused]] constexpr auto schedule =
      schedule_or<Schedule>(reduce_schedule{true, true, true});
  if constexpr (lanewise::takes_packs)
    return {&reduce_job<Kind, Function, schedule, Output, Input>::launch};
  return {};
}
