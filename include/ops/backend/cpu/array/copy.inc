// copy: blocks of two axes, which are either rows of bytes or a transpose.

struct copy_schedule {
  bool moves_runs = false;
  bool transposes = false;
  bool fills = false;  // Each row is one repeated element.
};

// An integer dtype, which keeps every bit.
template <int Bytes>
struct bits_dtype {
  using storage = std::make_signed_t<unsigned_of<Bytes>>;
  static constexpr dtype_info info{"bits", 8 * Bytes, number_kind::integer};
};

template <int Bytes, copy_schedule Schedule>
class copy_job {
  static constexpr index_t task_elements = 16384;
  using bits = bits_dtype<Bytes>;

 public:
  static errc launch(const array_call& call) {
    const copy_job job(call);
    run_tasks(call.workers, job.tasks_.count(), job.walk_.cells() * Bytes / 16, job);
    return errc::ok;
  }

  // The axis along which the input has no gaps, if the output has none along axis 0. Else 0.
  static constexpr int transposed_axis(const walk_ref& walk) {
    if (Bytes == 8 || walk.step(0, 0) != Bytes || walk.step(0, 1) == 0) return 0;
    for (int axis = 0; axis < walk.rank; ++axis) {
      if (walk.step(axis, 1) == Bytes)
        return lesser(walk.extent(0), lanes) * lesser(walk.extent(axis), lanes) >= 4 * lanes ? axis
                                                                                             : 0;
    }
    return 0;
  }
  static constexpr bool is_fill(const walk_ref& walk) {
    return walk.step(0, 0) == Bytes && walk.step(0, 1) == 0;
  }

  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    for (auto at = tasks_.position(first); first < last; ++first, tasks_.advance(at)) {
      const auto [cell, group, part] = at;
      const index_t y = group * block_.h;
      const index_t x = part * block_.w;
      index_t offsets[2];
      for (int i = 0; i < 2; ++i) offsets[i] = (y * walk_.step(1, i)) + (x * walk_.step(0, i));
      walk_.locate(cell, 2, offsets);
      copy({data_[1] + offsets[1], walk_.step(0, 1), walk_.step(1, 1)},
           {data_[0] + offsets[0], walk_.step(0, 0), walk_.step(1, 0)},
           {lesser(block_.h, walk_.extent(1) - y), lesser(block_.w, walk_.extent(0) - x)});
    }
  }

 private:
  explicit copy_job(const array_call& call)
      : data_(call.data), walk_(call.spec_as<map_spec<1>>().walk.ref()) {
    const int axis = Schedule.transposes ? transposed_axis(walk_) : 0;
    transposes_ = axis > 0;
    // The second axis of a block is the transposed one, or else one that is not short.
    const int second = transposes_                                                    ? axis
                       : walk_.extent(2) > 4 * walk_.extent(1) && walk_.extent(1) < 8 ? 2
                                                                                      : 1;
    for (int i = 0; i < 3 * walk_.rank; ++i) {
      const int own = i / 3;
      table_[i] = walk_.table[(3 * (own == 1 ? second : own == second ? 1 : own)) + (i % 3)];
    }
    walk_.table = table_;
    block_.w = lesser(walk_.extent(0), transposes_ ? 4 * cache_line / Bytes : task_elements);
    block_.h = round_up(task_elements / block_.w, transposes_ ? lanes : 1);
    tasks_ = {{walk_.cells(2), divide_up(walk_.extent(1), block_.h),
               divide_up(walk_.extent(0), block_.w)}};
  }

  void copy(const element_block& from, const element_block& to, size2 size) const {
    if constexpr (Schedule.transposes && Bytes < 8) {
      if (transposes_) {
        return move_matrix<bits, bits, false>({from.data, {from.row_step, from.element_step}},
                                              {to.data, to.row_step}, size);
      }
    }
    if constexpr (Schedule.fills) {
      if (is_fill(walk_)) return fill(from, to, size);
    }
    if constexpr (Schedule.moves_runs) copy_block(from, to, Bytes, size.w, size.h);
  }

  static void fill(const element_block& from, const element_block& to, size2 size) {
    using unit = unsigned_of<Bytes>;
    for (index_t y = 0; y < size.h; ++y) {
      const auto v =
          as<words>(elements_of<unit>{} + load_as<unit>(from.data + (y * from.row_step)));
      std::byte* next = to.data + (y * to.row_step);
      index_t left = size.w * Bytes;
      for (; left >= vector_bytes; left -= vector_bytes, next += vector_bytes) store_whole(next, v);
      store_bytes(next, v, left);
    }
  }

  std::byte* const* data_;
  walk_ref walk_;
  index_t table_[3 * most_axes]{};
  bool transposes_;
  size2 block_;
  task_grid<3> tasks_{};
};

template <class Dtype>
constexpr copy_schedule choose(target /*isa*/, copy_op<Dtype> /*operator*/,
                               const map_spec<1>& spec) {
  using job = copy_job<bytes_of<Dtype>, copy_schedule{}>;
  if (job::transposed_axis(spec.walk.ref()) > 0) return {.transposes = true};
  return job::is_fill(spec.walk.ref()) ? copy_schedule{.fills = true} : copy_schedule{true};
}

template <class Dtype, class Schedule>
constexpr array_entry array_entry_of(target /*isa*/, copy_op<Dtype> /*operator*/, Schedule /*held*/,
                                     const map_spec<1>& /*spec*/) {
  return {
      &copy_job<bytes_of<Dtype>, schedule_or<Schedule>(copy_schedule{true, true, true})>::launch};
}
