// Softmax in three passes, without scratch: an f32 output holds the exponentials for the last pass,
// and for halves it computes them again. The lanes are channels where those are adjacent, and else
// pixels.

// `MayBeLong` is false where the kernel's type fixes so few channels that they are one block.
template <class Element, bool MayBeLong>
class softmax_job {
  static constexpr bool keeps_exponentials = std::is_same_v<Element, float>;

 public:
  static status launch(const weightless_call& call) {
    const softmax_job job(call);
    run_tasks(call.workers, job.tasks_.count(), call.src.bytes / 4, job);
    return {};
  }

  // A task is one pixel, or one vector of them.
  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    if constexpr (MayBeLong) {
      if (dst_.size.c > sum_block_terms * (by_channel_ ? lanes : 1))
        return normalize_each<true>(first, last);
    }
    normalize_each<false>(first, last);
  }

 private:
  explicit softmax_job(const weightless_call& call)
      : src_(call.src),
        dst_(call.dst),
        by_channel_(src_.step.plane == 1 && dst_.step.plane == 1),
        together_(!by_channel_ && src_.step.pixel == 1 && dst_.step.pixel == 1 ? lanes : 1) {
    if (src_.rows_adjoin() && dst_.rows_adjoin()) {
      src_.join_rows();
      dst_.join_rows();
    }
    tasks_ = {{dst_.size.n, dst_.size.h, divide_up(dst_.size.w, together_)}};
  }

  // Lanes past `count` are minus infinity, whose exponential is 0.
  [[gnu::always_inline]] static floats read(const Element* from, index_t count) {
    if (count == lanes) return load(from);
    const floats present = load_first(from, count);  // With a name, for nvcc.
    const floats absent = splat(-infinity);
    return lane_numbers() < static_cast<std::int32_t>(count) ? present : absent;
  }

  [[gnu::always_inline]] static void write(Element* to, floats v, index_t count) {
    count == lanes ? store(to, v) : store_first(to, v, count);
  }

  // A few channels have no time to spare for blocks, so long sums have a loop of their own.
  template <bool IsLong>
  void normalize_each(index_t first, index_t last) const {
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [n, y, part] = at;
      const index_t x = part * together_;
      normalize<IsLong>(src_.at<Element>(n, 0, y, x), dst_.at<Element>(n, 0, y, x),
                        lesser(together_, dst_.size.w - x));
    }
  }

  template <bool IsLong>
  void normalize(const Element* from, Element* to, index_t pixels) const {
    const index_t channels = dst_.size.c;
    const index_t each = by_channel_ ? lanes : 1;
    const auto count_at = [&](index_t c) {
      return by_channel_ ? lesser(lanes, channels - c) : pixels;
    };
    const index_t step = src_.step.plane;

    floats most = read(from, count_at(0));
    for (index_t c = each; c < channels; c += each)
      most = max(most, read(from + (c * step), count_at(c)));
    for (int apart = 1; by_channel_ && apart < lanes; apart *= 2)
      most = max(most, permute(most, lane_numbers() ^ apart));

    floats sum{};
    floats carried{};
    for (index_t c = 0, terms = 0; c < channels; c += each) {
      const floats v = exponential(read(from + (c * step), count_at(c)) - most);
      if constexpr (keeps_exponentials) write(to + (c * dst_.step.plane), v, count_at(c));
      sum += v;
      if (IsLong && ++terms % sum_block_terms == 0) carry(carried, sum);
    }
    if constexpr (IsLong) sum += carried;
    for (int apart = 1; by_channel_ && apart < lanes; apart *= 2)
      sum += permute(sum, lane_numbers() ^ apart);

    const floats factor = 1 / sum;
    for (index_t c = 0; c < channels; c += each) {
      const index_t count = count_at(c);
      Element* const place = to + (c * dst_.step.plane);
      const floats v = keeps_exponentials ? read(place, count)
                                          : exponential(read(from + (c * step), count) - most);
      write(place, v * factor, count);
    }
  }

  tensor src_;
  tensor dst_;
  bool by_channel_;
  index_t together_;  // Pixels.
  task_grid<3> tasks_{};
};

template <class Config>
constexpr void prepare(target /*isa*/, softmax_op /*operator*/, Config /*kernel*/,
                       weightless_spec& spec) {
  constexpr shape fixed = Config::fixed.input;
  constexpr bool may_be_long = fixed.n == 0 || fixed.c > sum_block_terms;
  spec.run = &softmax_job<storage_t<typename Config::src>, may_be_long>::launch;
}
