// Relayout: a plain copy goes straight from layout to layout, and a conversion within one layout
// run by run. All else goes through planes on the stack, where each channel is one run.

struct relayout_steps {
  transfer_function direct;  // Null unless the elements have one size, of whole bytes.
  transfer_function to_planes;
  transfer_function from_planes;
  convert_function convert;
};

enum class route : std::uint8_t { direct, run_by_run, through_planes };

constexpr route route_of(const weightless_call& call) {
  const auto& spec = call.spec_as<relayout_spec>();
  const tensor& src = call.src;
  const tensor& dst = call.dst;
  const relayout_problem& problem = spec.problem;
  if (problem.channels.size() > 0 || src.bits == 4) return route::through_planes;
  // Pixels shorter than a block would be copied one by one.
  const bool short_pixels = (src.channels_last && src.size.c < dst.block()) ||
                            (dst.channels_last && dst.size.c < src.block());
  if (spec.copies_bits) return short_pixels ? route::through_planes : route::direct;
  const bool alike = src.channels_last == dst.channels_last && src.block() == dst.block();
  const bool uniform = problem.scale.size() <= 1 && problem.offset.size() <= 1;
  const bool long_runs = src.step.pixel == src.channel_run() && dst.step.pixel == dst.channel_run();
  return alike && uniform && long_runs ? route::run_by_run : route::through_planes;
}

constexpr index_t channels_in_whole_blocks(const weightless_call& call) {
  return greater(greater(call.src.block(), call.dst.block()), 16);
}

// Joins the rows of both tensors where it can, and gives the size of a task.
[[gnu::always_inline]] constexpr shape cut_into_tasks(tensor& src, tensor& dst, index_t unit) {
  if (src.rows_adjoin() && dst.rows_adjoin()) {
    src.join_rows();
    dst.join_rows();
  }
  // Interleaved tensors are cut into pixels, and the others into planes first.
  constexpr index_t task_elements = index_t{1} << 16;
  const shape& size = dst.size;
  shape task{};
  task.c =
      src.channels_last || dst.channels_last
          ? size.c
          : lesser(round_up(even_share(size.c, task_elements / size.h / size.w), unit), size.c);
  const index_t pixels = greater(task_elements / task.c, 1024);
  task.w = lesser(round_up(even_share(size.w, pixels), cache_line), size.w);
  task.h = even_share(size.h, pixels / task.w);
  return task;
}

// Unless it `Converts`, it takes only the direct route.
template <bool Converts>
class relayout_job {
 public:
  [[gnu::noinline]] static void launch(const weightless_call& call, const relayout_steps& steps) {
    const relayout_job job(call, steps);
    const index_t bytes = (call.src.bytes / 2) + (call.dst.bytes / 2);
    run_tasks(call.workers, job.tasks_.count(), job.tasks_share_bytes() ? 0 : bytes / 16, job);
  }

  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    const shape& size = dst_.size;
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [n, slab, row, column] = at;
      const index_t c = slab * task_.c;
      const index_t y = row * task_.h;
      const index_t x = column * task_.w;
      const patch part{n,
                       c,
                       y,
                       x,
                       lesser(task_.c, size.c - c),
                       lesser(task_.h, size.h - y),
                       lesser(task_.w, size.w - x)};
      if (!Converts || route_ == route::direct) {
        steps_.direct(src_, dst_, part, zero());
      } else if constexpr (Converts) {
        route_ == route::run_by_run ? convert_runs(part) : convert_through_planes(part);
      }
    }
  }

 private:
  relayout_job(const weightless_call& call, const relayout_steps& steps)
      : spec_(call.spec_as<relayout_spec>()),
        steps_(steps),
        src_(call.src),
        dst_(call.dst),
        unit_(channels_in_whole_blocks(call)),
        route_(Converts ? route_of(call) : route::direct) {
    task_ = cut_into_tasks(src_, dst_, unit_);
    const shape& size = dst_.size;
    tasks_ = {{size.n, divide_up(size.c, task_.c), divide_up(size.h, task_.h),
               divide_up(size.w, task_.w)}};
  }

  // A 4-bit row or pixel may start in the middle of a byte.
  [[nodiscard]] bool tasks_share_bytes() const {
    if (!Converts || dst_.bits != 4) return false;
    for (const tensor::axis& axis : dst_.axes()) {
      if (axis.extent > 1 && axis.step % 2 != 0 && axis.step > 1) return true;
    }
    return dst_.block() == 1 && !dst_.channels_last && dst_.step.pixel != 1;
  }

  [[nodiscard]] std::uint8_t zero() const {
    return static_cast<std::uint8_t>(spec_.problem.dst.zero_point);
  }

  static std::byte* address(const tensor& whole, index_t n, index_t c, index_t y, index_t x) {
    return whole.data + (whole.offset(n, c, y, x) * (whole.bits / 8));
  }

  void convert_runs(const patch& part) const {
    for_each_run(src_, dst_, part, [&](index_t c, index_t y, index_t x, index_t count) {
      steps_.convert(spec_, 0, address(src_, part.n, c, y, x), address(dst_, part.n, c, y, x),
                     count);
    });
    clear_padding_lanes(dst_, part, zero());
  }

  // True when each channel of the patch is one run already.
  static bool has_planes(const tensor& whole, const patch& part) {
    return whole.bits > 4 && whole.channel_run() == 1 && whole.step.pixel == 1 &&
           (part.rows == 1 || whole.step.row == part.columns);
  }

  void convert_through_planes(patch whole) const {
    const index_t end = whole.c + whole.channels;
    const index_t bytes = greater(greater(src_.bits, dst_.bits), 8) / 8;
    const index_t planes = lesser(unit_, greater(src_.padded_channels(), dst_.padded_channels()));
    const index_t pixels = relayout_scratch / bytes / planes;
    whole.for_each_part(pixels, [&](patch part, index_t /*before*/) {
      for (; part.c < end; part.c += unit_) {
        part.channels = lesser(unit_, end - part.c);
        convert_planes(part);
      }
    });
  }

  void convert_planes(const patch& part) const {
    alignas(cache_line) std::byte inputs[relayout_scratch];
    alignas(cache_line) std::byte outputs[relayout_scratch];
    const bool reads_in_place = has_planes(src_, part);
    const bool writes_in_place = has_planes(dst_, part);
    const tensor to = writes_in_place ? dst_
                                      : stand_in(outputs, dst_, part,
                                                 static_cast<int>(greater(dst_.bits, 8)), false);
    tensor from = src_;
    patch read = part;
    read.channels = 0;
    for (index_t c = part.c; c < part.c + part.channels; ++c) {
      const index_t source = spec_.source_of(c);
      if (!reads_in_place && (source < read.c || source >= read.c + read.channels)) {
        read.c = source / unit_ * unit_;
        read.channels = lesser(unit_, src_.size.c - read.c);
        from = stand_in(inputs, src_, read, static_cast<int>(greater(src_.bits, 8)), false);
        steps_.to_planes(src_, from, read, 0);
      }
      const std::byte* const in = address(from, part.n, source, part.y, part.x);
      std::byte* const out = address(to, part.n, c, part.y, part.x);
      if (spec_.copies_bits) {
        std::memcpy(out, in, static_cast<std::size_t>(part.pixels() * to.bits / 8));
      } else {
        steps_.convert(spec_, c, in, out, part.pixels());
      }
    }
    if (!writes_in_place) steps_.from_planes(to, dst_, part, zero());
  }

  const relayout_spec& spec_;
  const relayout_steps& steps_;
  tensor src_;
  tensor dst_;
  index_t unit_;
  route route_;
  shape task_{};
  task_grid<4> tasks_{};
};

struct relayout_schedule {
  bool direct = false;
  bool run_by_run = false;
  bool through_planes = false;
  line_kinds direct_lines = line_kinds::any;
};

// True between planes and pixels or blocks that fill a piece, if each task's line fills a vector.
constexpr bool has_only_long_lines(weightless_call call) {
  const tensor& src = call.src;
  const tensor& dst = call.dst;
  const auto is_planar = [](const tensor& whole) {
    return !whole.channels_last && whole.block() == 1 && whole.step.pixel == 1;
  };
  if (is_planar(src) == is_planar(dst)) return false;
  const shape task = cut_into_tasks(call.src, call.dst, channels_in_whole_blocks(call));
  const index_t bytes = dst.bits / 8;
  const index_t shortest = ((dst.size.w - 1) % task.w) + 1;
  return (is_planar(src) ? dst : src).channel_run() * bytes >= piece_bytes &&
         shortest * bytes >= vector_bytes;
}

template <class Config>
constexpr relayout_schedule choose(target /*isa*/, relayout_op /*operator*/, Config /*kernel*/,
                                   const weightless_call& call) {
  const route taken = route_of(call);
  return {taken == route::direct, taken == route::run_by_run, taken == route::through_planes,
          has_only_long_lines(call) ? line_kinds::only_long : line_kinds::any};
}

template <relayout_schedule Schedule, class Src, class Dst, int From, int To>
status run_relayout(const weightless_call& call) {
  constexpr bool converts = Schedule.run_by_run || Schedule.through_planes;
  static constexpr relayout_steps steps = [] {
    constexpr int in = Src::info.bits / 8;
    constexpr int out = Dst::info.bits / 8;
    relayout_steps made{};
    if constexpr (converts) made.convert = &convert_run<Src, Dst>;
    if constexpr (in == 0) {
      made.to_planes = &read_nibbles<From>;
      made.from_planes = &write_nibbles<To>;
    } else {
      if constexpr (Schedule.through_planes) {
        made.to_planes = &transfer<in, From, 1>;
        made.from_planes = &transfer<out, 1, To>;
      }
      if constexpr (Schedule.direct && std::is_same_v<Src, Dst>)
        made.direct = &transfer<in, From, To, Schedule.direct_lines>;
    }
    return made;
  }();
  relayout_job<converts>::launch(call, steps);
  return {};
}

template <class Config>
constexpr void prepare(target /*isa*/, relayout_op /*operator*/, Config /*kernel*/,
                       relayout_spec& spec) {
  spec.run =
      &run_relayout<schedule_or<Config>(relayout_schedule{true, true, true}), typename Config::src,
                    typename Config::dst, block_of<typename Config::src_layout>,
                    block_of<typename Config::dst_layout>>;
}
