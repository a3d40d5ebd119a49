// Elementwise operators. Every element is a float in a lane between its load and its store.

// In a task. A whole number of vectors, which keeps a period in its phase.
inline constexpr index_t elementwise_task = 16384;

template <class Element>
class real_reader {
 public:
  explicit real_reader(const quantizer& codes)
      : scale_(splat(codes.scale)), zero_point_(ints{} + codes.zero_point) {}

  [[gnu::always_inline]] floats operator()(vector_of<Element> v) const {
    if constexpr (std::is_integral_v<Element>) {
      return rounded_product(to_floats(v - zero_point_), scale_);
    } else {
      return v;
    }
  }

 private:
  floats scale_;
  ints zero_point_;
};

template <class Src, class Dst, combination Combines, bool Divides, bool IsNonlinear>
class elementwise_job {
 public:
  static status launch(const weightless_call& call) {
    const elementwise_job job(call);
    run_tasks(call.workers, job.tasks_.count(), (call.src.bytes + call.dst.bytes) / 32, job);
    const shape& size = call.dst.size;
    const auto zero = static_cast<std::uint8_t>(job.spec_.dst.zero_point);
    for (index_t n = 0; n < size.n && call.dst.padded_channels() > size.c; ++n)
      clear_padding_lanes(call.dst, {n, 0, 0, 0, size.c, size.h, size.w}, zero);
    return {};
  }

  // A task is a piece of some neighbouring runs.
  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    const auto& axes = walk_.axes;
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const index_t start = at[5] * elementwise_task;
      const index_t first_run = at[4] * runs_together_;
      walked_axis offset{0, start, walk_.period == 0 ? start : 0, start};
      for (std::size_t i = 1; i < axes.size(); ++i) {
        const index_t steps = i == 1 ? first_run : at[5 - i];
        offset.src += steps * axes[i].src;
        offset.other += steps * axes[i].other;
        offset.dst += steps * axes[i].dst;
      }
      compute(offset, lesser(elementwise_task, axes[0].extent - start),
              lesser(runs_together_, axes[1].extent - first_run));
    }
  }

 private:
  explicit elementwise_job(const weightless_call& call)
      : call_(call),
        spec_(call.spec_as<elementwise_spec>()),
        walk_(call, lanes),
        runs_together_(divide_up(elementwise_task, walk_.axes[0].extent)) {
    const auto& axes = walk_.axes;
    tasks_ = {{axes[5].extent, axes[4].extent, axes[3].extent, axes[2].extent,
               divide_up(axes[1].extent, runs_together_),
               divide_up(axes[0].extent, elementwise_task)}};
  }

  class formula {
   public:
    explicit formula(const elementwise_spec& spec)
        : read_(spec.src),
          f_(spec.activation),
          range_(spec.key.types.dst, spec.dst.zero_point),
          factor_(splat(Divides ? spec.dst.scale : 1 / spec.dst.scale)),
          zero_point_(ints{} + spec.dst.zero_point) {}

    [[gnu::always_inline]] vector_of<Dst> operator()(vector_of<Src> given, floats other) const {
      floats v = read_(given);
      if constexpr (Combines == combination::sum) v += other;
      if constexpr (Combines == combination::product) v = rounded_product(v, other);
      v = activate<IsNonlinear>(f_, v);
      if constexpr (std::is_integral_v<Dst>) {
        return round_to_ints(range_.saturate(Divides ? v / factor_ : v * factor_)) + zero_point_;
      } else {
        return v;
      }
    }

   private:
    real_reader<Src> read_;
    activation f_;
    code_range range_;
    floats factor_;
    ints zero_point_;
  };

  [[gnu::noinline]] void compute(const walked_axis& offset, index_t count, index_t runs) const {
    constexpr bool has_other = Combines != combination::none;
    const formula result_of(spec_);
    const real_reader<Src> read_other(spec_.other);
    const walked_axis step = walk_.axes[1];
    const index_t period = walk_.period;
    const index_t whole = count & -lanes;
    const Src* src = reinterpret_cast<const Src*>(call_.src.data) + offset.src;
    const Src* other =
        has_other ? reinterpret_cast<const Src*>(call_.other.data) + offset.other : src;
    Dst* dst = reinterpret_cast<Dst*>(call_.dst.data) + offset.dst;
    for (; runs > 0; --runs, src += step.src, other += step.other, dst += step.dst) {
      floats second{};
      if (has_other && period != 0) {
        second = permute(read_other(load_first(other, period)),
                         lane_numbers() & static_cast<std::int32_t>(period - 1));
      }
      for (index_t i = 0; i < whole; i += lanes) {
        if (has_other && period == 0) second = read_other(load(other + i));
        store(dst + i, result_of(load(src + i), second));
      }
      if (const index_t rest = count - whole; rest > 0) {
        if (has_other && period == 0) second = read_other(load_first(other + whole, rest));
        store_first(dst + whole, result_of(load_first(src + whole, rest), second), rest);
      }
    }
  }

  const weightless_call& call_;
  const elementwise_spec& spec_;
  element_walk walk_;
  index_t runs_together_;
  task_grid<6> tasks_{};
};

struct elementwise_schedule {
  bool is_nonlinear = false;  // The activation is more than a clamp.
};

template <class Problem, combination Combines, class Config>
constexpr elementwise_schedule choose(target /*isa*/,
                                      elementwise_operator<Problem, Combines> /*op*/,
                                      Config /*kernel*/, const weightless_call& call) {
  return {call.spec_as<elementwise_spec>().activation.function > activation::kind::clamp};
}

template <class Config>
constexpr elementwise_schedule every_elementwise_schedule() {
  if constexpr (requires { Config::fixed.activation; }) {
    return {!Config::fixed.activation ||
            Config::fixed.activation->function > activation::kind::clamp};
  } else {
    return {};
  }
}

template <class Problem, combination Combines, class Config>
constexpr void prepare(target /*isa*/, elementwise_operator<Problem, Combines> /*operator*/,
                       Config /*kernel*/, elementwise_spec& spec) {
  constexpr auto schedule = schedule_or<Config>(every_elementwise_schedule<Config>());
  spec.run = &elementwise_job<storage_t<typename Config::src>, storage_t<typename Config::dst>,
                              Combines, Config::operation::divides, schedule.is_nonlinear>::launch;
}
