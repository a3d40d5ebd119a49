// map: one loop over rows for each function, under a walk that all functions share.

// Rows in which each array has no gaps, or is one repeated element.
struct map_rows {
  std::byte* data[most_inputs + 1];
  index_t row_steps[most_inputs + 1];
  std::uint32_t repeated;  // Bit i stands for input i.
  index_t count;
  index_t rows;
};
using row_mapper = void (*)(const map_rows&);

// Bit i stands for input i. One that may do both is told apart as the loop runs.
struct map_inputs {
  std::uint16_t may_advance = 0;
  std::uint16_t may_repeat = 0;
};

struct map_schedule {
  map_inputs inputs{};
  bool stages = false;  // Arrays with gaps or short rows go through the stack.
};

template <class Function, map_inputs Inputs, class Signature, class Numbers>
struct map_loop;

template <class Function, map_inputs Inputs, class Output, class... Each, int... Number>
struct map_loop<Function, Inputs, Output(Each...), std::integer_sequence<int, Number...>> {
  // Functions are baseline code until they are inlined here.
  [[gnu::flatten]] static void run(const map_rows& job) { run_with(job, pack_of<Each>(0)...); }

 private:
  static void run_with(const map_rows& job, pack_of<Each>... x) {
    const index_t count = job.count;
    const std::uint32_t repeated = (job.repeated & Inputs.may_repeat) | ~Inputs.may_advance;
    const std::byte* in[]{job.data[Number + 1]...};
    std::byte* out = job.data[0];
    for (index_t left = job.rows; left > 0; --left, out += job.row_steps[0]) {
      ((is_set(repeated, Number) ? void(x = read_repeated<Each>(in[Number])) : void()), ...);
      for (index_t i = 0; i < count; i += lanes) {
        const index_t present = rarely(count - i < lanes) ? count - i : lanes;
        if (rarely(present != lanes)) {
          (read<Each>(x, is_set(repeated, Number), in[Number], i, present), ...);
        } else {
          (read<Each>(x, is_set(repeated, Number), in[Number], i, lanes), ...);
        }
        write_lanes<Output>(out + (i * bytes_of<Output>),
                            as_result<Output>(Function::apply(std::as_const(x)...)), present);
      }
      ((in[Number] += job.row_steps[Number + 1]), ...);
    }
  }

  static bool is_set(std::uint32_t bits, int number) { return ((bits >> number) & 1U) != 0; }

  template <class Dtype>
  static void read(pack_of<Dtype>& x, bool is_repeated, const std::byte* row, index_t i,
                   index_t present) {
    if (!is_repeated) x = read_lanes<Dtype>(row + (i * bytes_of<Dtype>), present);
  }
};

// How a walk is cut: a block is some rows of axis 1, or a piece of one, and a task is some blocks.
class map_job {
  static constexpr index_t task_elements = 16384;
  static constexpr index_t staging_bytes = is_fallback ? 2048 : 8192;

 public:
  // Rows of a vector or two, with a rest, fill the lanes better when they are joined.
  static constexpr bool needs_staging(const walk_ref& walk, const array_reach* arrays) {
    for (int i = 0; i < walk.arrays; ++i) {
      const index_t step = walk.step(0, i);
      if (step != arrays[i].element_bytes && step != 0) return true;
    }
    return walk.extent(0) < 2 * lanes && walk.extent(0) % lanes != 0 && walk.extent(1) >= lanes;
  }
  // The inputs that are one element throughout a row, or with staging throughout a block.
  static constexpr std::uint32_t repeated_inputs(const walk_ref& walk, bool stages) {
    std::uint32_t bits = 0;
    for (int i = 1; i < walk.arrays; ++i) {
      if (walk.step(0, i) == 0 && (!stages || walk.step(1, i) == 0)) bits |= 1U << (i - 1);
    }
    return bits;
  }

  template <bool MayStage>
  [[gnu::noinline]] static void launch(const walk_ref& walk, const array_reach* arrays,
                                       std::byte* const* data, const worker_set& workers,
                                       row_mapper map) {
    const bool stages = MayStage && needs_staging(walk, arrays);
    const map_job job(walk, arrays, data, map, stages);
    task_range range = &run_range<false>;
    if constexpr (MayStage) range = stages ? &run_range<true> : range;
    run_tasks(workers, job.tasks_.count(), walk.cells() / lanes * walk.arrays, &job, range);
  }

 private:
  map_job(const walk_ref& walk, const array_reach* arrays, std::byte* const* data, row_mapper map,
          bool stages)
      : walk_(walk),
        arrays_(arrays),
        data_(data),
        map_(map),
        repeated_(repeated_inputs(walk, stages)),
        rows_together_(divide_up(task_elements, walk.extent(0))),
        tasks_{{walk.cells(2), divide_up(walk.extent(1), rows_together_),
                divide_up(walk.extent(0), task_elements)}} {}

  template <bool Stages>
  static void run_range(const void* erased, index_t first, index_t last, std::byte* /*scratch*/) {
    const auto& job = *static_cast<const map_job*>(erased);
    const walk_ref& walk = job.walk_;
    for (auto at = job.tasks_.position(first); first < last; ++first, job.tasks_.advance(at)) {
      const auto [cell, group, piece] = at;
      const index_t row = group * job.rows_together_;
      map_rows block;
      index_t offsets[most_inputs + 1];
      for (int i = 0; i < walk.arrays; ++i)
        offsets[i] = (row * walk.step(1, i)) + (piece * task_elements * walk.step(0, i));
      walk.locate(cell, 2, offsets);
      for (int i = 0; i < walk.arrays; ++i) {
        block.data[i] = job.data_[i] + offsets[i];
        block.row_steps[i] = walk.step(1, i);
      }
      block.repeated = job.repeated_;
      block.count = lesser(task_elements, walk.extent(0) - (piece * task_elements));
      block.rows = lesser(job.rows_together_, walk.extent(1) - row);
      if constexpr (Stages) {
        job.map_staged(block);
      } else {
        job.map_(block);
      }
    }
  }

  // Each part becomes one row. An array that has it as one already is not copied, and an input
  // whose rows are all the same, such as a value for each channel, only once.
  void map_staged(const map_rows& block) const {
    alignas(cache_line) std::byte staging[staging_bytes];
    index_t element_bytes = 0;
    for (int i = 0; i < walk_.arrays; ++i)
      element_bytes += needs_copy(i, block.count) ? arrays_[i].element_bytes : 0;
    const index_t room = (staging_bytes - (8 * walk_.arrays)) / greater(element_bytes, 1);
    const index_t count = lesser(block.count, room);
    const index_t rows = room / count;
    map_rows part = block;
    part.rows = 1;
    for (index_t x = 0; x < block.count; x += count) {
      for (index_t y = 0; y < block.rows; y += rows) {
        const size2 size{lesser(rows, block.rows - y), lesser(count, block.count - x)};
        const auto own = [&](int i) -> element_block {
          return {block.data[i] + (y * walk_.step(1, i)) + (x * walk_.step(0, i)), walk_.step(0, i),
                  walk_.step(1, i)};
        };
        std::byte* next = staging;
        for (int i = 0; i < walk_.arrays; ++i) {
          const index_t bytes = arrays_[i].element_bytes;
          part.data[i] = needs_copy(i, block.count) ? next : own(i).data;
          if (part.data[i] != next) continue;
          if (i > 0 && (y == 0 || walk_.step(1, i) != 0))
            copy_block(own(i), {next, bytes, size.w * bytes}, bytes, size.w, size.h);
          next += round_up(room * bytes, 8);
        }
        part.count = size.h * size.w;
        map_(part);
        if (const index_t bytes = arrays_[0].element_bytes; part.data[0] == staging)
          copy_block({staging, bytes, size.w * bytes}, own(0), bytes, size.w, size.h);
      }
    }
  }

  [[nodiscard]] bool needs_copy(int array, index_t count) const {
    const index_t bytes = arrays_[array].element_bytes;
    if (array > 0 && ((repeated_ >> (array - 1)) & 1U) != 0) return false;
    return walk_.step(0, array) != bytes ||
           (walk_.rank > 1 && walk_.step(1, array) != count * bytes);
  }

  walk_ref walk_;
  const array_reach* arrays_;
  std::byte* const* data_;
  row_mapper map_;
  std::uint32_t repeated_;
  index_t rows_together_;
  task_grid<3> tasks_;
};

template <class Function, map_inputs Inputs, class Signature>
inline constexpr row_mapper row_mapper_of =
    &map_loop<Function, Inputs, Signature,
              std::make_integer_sequence<int, signature_parts<Signature>::count>>::run;

template <class Function, map_schedule Schedule, class Signature>
errc run_map(const array_call& call) {
  const auto& spec = call.spec_as<map_spec<signature_parts<Signature>::count>>();
  map_job::launch<Schedule.stages>(spec.walk.ref(), spec.arrays, call.data, call.workers,
                                   row_mapper_of<Function, Schedule.inputs, Signature>);
  return errc::ok;
}

template <class Function, class Signature, class Spec>
constexpr map_schedule choose(target /*isa*/, map_op<Function, Signature> /*operator*/,
                              const Spec& spec) {
  const bool stages = map_job::needs_staging(spec.walk.ref(), spec.arrays);
  const std::uint32_t repeated = map_job::repeated_inputs(spec.walk.ref(), stages);
  return {{static_cast<std::uint16_t>(~repeated), static_cast<std::uint16_t>(repeated)}, stages};
}

template <class Function, class Signature, class Schedule, class Spec>
constexpr array_entry array_entry_of(target /*isa*/, map_op<Function, Signature> /*operator*/,
                                     Schedule /*held*/, const Spec& /*spec*/) {
  return {&run_map<Function, schedule_or<Schedule>(map_schedule{{0xFFFF, 0xFFFF}, true}), Signature>};
}
