// What map and the elementwise operators run: one loop over rows for each function, under a walk
// that all functions share.

// Rows in which each array has no gaps, or is one repeated vector.
struct map_rows {
  const void* settings;  // For a function that is constructed from them.
  std::byte* data[most_inputs + 1];
  index_t row_steps[most_inputs + 1];
  std::uint32_t repeated;  // Bit i stands for input i.
  std::uint32_t cycled;    // Of those, the ones that repeat `period` elements, and not one.
  index_t period;
  index_t count;
  index_t rows;
};
using row_mapper = void (*)(const map_rows&);

// Bit i stands for input i. One that may do both is told apart as the loop runs.
struct map_inputs {
  std::uint16_t may_advance = 0;
  std::uint16_t may_repeat = 0;
  std::uint16_t may_cycle = 0;
};

template <class Function, map_inputs Inputs, class Signature, class Numbers>
struct map_loop;

template <class Function, map_inputs Inputs, class Output, class... Each, int... Number>
struct map_loop<Function, Inputs, Output(Each...), std::integer_sequence<int, Number...>> {
  // Functions are baseline code until they are inlined here.
  [[gnu::flatten]] static void run([[maybe_unused]] const map_rows& job) {
    if constexpr (lanewise::takes_packs) run_with(job, zeros<Each>()...);
  }

 private:
  // Such a function branches on them, and is too slow with the test for a row's end as well. So it
  // is compiled twice, and any other once.
  static constexpr bool has_settings = requires { typename Function::settings; };

  static void run_with(const map_rows& job, pack_of<Each>... x) {
    const Function function = function_of(job);
    const index_t count = job.count;
    const std::uint32_t repeated = (job.repeated & Inputs.may_repeat) | ~Inputs.may_advance;
    const std::byte* in[]{job.data[Number + 1]...};
    std::byte* out = job.data[0];
    const index_t steps[]{job.row_steps[0],
                          job.row_steps[Number + 1]...};  // No store aliases these.
    const index_t whole = has_settings ? count & -lanes : 0;
    for (index_t left = job.rows; left > 0; --left, out += steps[0]) {
      ((is_set(repeated, Number) ? void(x = read_once<Each>(job, Number, in[Number])) : void()),
       ...);
      if constexpr (has_settings) {
        for (index_t i = 0; i < whole; i += lanes) {
          (read<Each>(x, is_set(repeated, Number), in[Number], i, lanes), ...);
          write_lanes<Output>(out + (i * bytes_of<Output>), function.apply(x...));
        }
      }
      for (index_t i = whole; i < count; i += lanes) {
        const bool is_short = has_settings || rarely(count - i < lanes);
        if (is_short) {
          (read<Each>(x, is_set(repeated, Number), in[Number], i, count - i), ...);
        } else {
          (read<Each>(x, is_set(repeated, Number), in[Number], i, lanes), ...);
        }
        const auto results = as_result<Output>(function.apply(std::as_const(x)...));
        std::byte* const to = out + (i * bytes_of<Output>);
        is_short ? write_lanes<Output>(to, results, count - i) : write_lanes<Output>(to, results);
        if (has_settings) break;
      }
      ((in[Number] += steps[Number + 1]), ...);
    }
  }

  static Function function_of([[maybe_unused]] const map_rows& job) {
    if constexpr (has_settings) {
      return Function(*static_cast<const typename Function::settings*>(job.settings));
    } else {
      return {};
    }
  }

  template <class Dtype>
  static pack_of<Dtype> read_once(const map_rows& job, int number, const std::byte* row) {
    if (!is_set(job.cycled & Inputs.may_cycle, number)) return read_repeated<Dtype>(row);
    return read_lanes<Dtype>(row, job.period)
        .permuted(lane_numbers() & static_cast<std::int32_t>(job.period - 1));
  }

  template <class Dtype>
  static pack_of<Dtype> zeros() {
    return lane_element<Dtype>{};
  }

  static bool is_set(std::uint32_t bits, int number) { return ((bits >> number) & 1U) != 0; }

  template <class Dtype>
  static void read(pack_of<Dtype>& x, bool is_repeated, const std::byte* row, index_t i,
                   index_t present) {
    // With the load in line, skipping it is one jump. Out of line, doing it would be two.
    if (!rarely(is_repeated)) x = read_lanes<Dtype>(row + (i * bytes_of<Dtype>), present);
  }
};

// How the two innermost axes of a walk become rows that fill the lanes. Rows that divide a vector,
// such as a block of channels, are joined as they lie if each array continues or repeats them.
// Other short rows, and arrays with gaps, are staged.
struct map_method {
  index_t period = 1;  // The length of the rows that are joined as they lie.
  bool stages = false;
  std::uint32_t repeated = 0;  // These two are as in `map_rows`.
  std::uint32_t cycled = 0;

  [[gnu::noinline]] constexpr map_method(const walk_ref& walk, const array_reach* arrays) {
    const index_t length = walk.extent(0);
    bool joins = walk.rank > 1 && length <= lanes && (length & (length - 1)) == 0;
    for (int i = 0; i < walk.arrays; ++i) {
      const index_t bytes = arrays[i].element_bytes;
      const index_t step = walk.step(0, i);
      stages = stages || (step != bytes && step != 0);
      joins =
          joins && (walk.step(1, i) == 0 || (step == bytes && walk.step(1, i) == length * bytes));
    }
    joins = joins && !stages;
    stages = stages || (!joins && length < lanes && walk.extent(1) >= lanes);
    if (joins) period = length;
    for (int i = 1; i < walk.arrays; ++i) {
      const bool is_constant = walk.step(0, i) == 0;
      const bool has_equal_rows = walk.step(1, i) == 0;
      if (joins ? has_equal_rows : is_constant && (!stages || has_equal_rows)) {
        repeated |= 1U << (i - 1);
        cycled |= is_constant ? 0 : 1U << (i - 1);
      }
    }
  }
};

// How a walk is cut: a task is some neighbouring rows, or a piece of one.
class map_job {
  static constexpr index_t task_elements = 16384;
  static constexpr index_t staging_bytes = is_fallback ? 2048 : 8192;

 public:
  template <bool MayStage>
  [[gnu::noinline]] static void launch(const walk_ref& walk, const array_reach* arrays,
                                       std::byte* const* data, const worker_set& workers,
                                       row_mapper map, const void* settings = nullptr) {
    const map_job job(walk, arrays, data, map, settings);
    task_range range = &run_range<false>;
    if constexpr (MayStage) range = job.method_.stages ? &run_range<true> : range;
    run_tasks(workers, job.tasks_.count(), walk.cells() / lanes * walk.arrays, &job, range);
  }

 private:
  map_job(const walk_ref& walk, const array_reach* arrays, std::byte* const* data, row_mapper map,
          const void* settings)
      : method_(walk, arrays),
        walk_(method_.period > 1 ? walk.without_innermost() : walk),
        arrays_(arrays),
        data_(data),
        map_(map),
        settings_(settings),
        piece_(task_elements / method_.period),
        rows_together_(divide_up(piece_, walk_.extent(0))),
        tasks_{{walk_.cells(2), divide_up(walk_.extent(1), rows_together_),
                divide_up(walk_.extent(0), piece_)}} {}

  template <bool Stages>
  static void run_range(const void* erased, index_t first, index_t last, std::byte* /*scratch*/) {
    const auto& job = *static_cast<const map_job*>(erased);
    const walk_ref& walk = job.walk_;
    map_rows block;
    block.settings = job.settings_;
    block.repeated = job.method_.repeated;
    block.cycled = job.method_.cycled;
    block.period = job.method_.period;
    for (auto at = job.tasks_.position(first); first < last; ++first, job.tasks_.advance(at)) {
      const auto [cell, group, part] = at;
      const index_t row = group * job.rows_together_;
      const index_t start = part * job.piece_;
      index_t offsets[most_inputs + 1];
      for (int i = 0; i < walk.arrays; ++i)
        offsets[i] = (row * walk.step(1, i)) + (start * walk.step(0, i));
      walk.locate(cell, 2, offsets);
      for (int i = 0; i < walk.arrays; ++i) {
        block.data[i] = job.data_[i] + offsets[i];
        block.row_steps[i] = walk.step(1, i);
      }
      block.count = lesser(job.piece_, walk.extent(0) - start) * block.period;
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
    if (array > 0 && ((method_.repeated >> (array - 1)) & 1U) != 0) return false;
    return walk_.step(0, array) != bytes ||
           (walk_.rank > 1 && walk_.step(1, array) != count * bytes);
  }

  map_method method_;
  walk_ref walk_;
  const array_reach* arrays_;
  std::byte* const* data_;
  row_mapper map_;
  const void* settings_;
  index_t piece_;  // In cells of axis 0.
  index_t rows_together_;
  task_grid<3> tasks_;
};

template <class Function, map_inputs Inputs, class Signature>
inline constexpr row_mapper row_mapper_of =
    &map_loop<Function, Inputs, Signature,
              std::make_integer_sequence<int, signature_parts<Signature>::count>>::run;
