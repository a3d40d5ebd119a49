// copy. Elements move as bits, so one kernel serves each size.
#pragma once

#include <cstddef>

#include <ops/backend/gpu/array/walk.hpp>
#include <ops/copy.hpp>

namespace opkiln::detail::OPKILN_GPU {

// Where both arrays have the same innermost axis, or no better one. An item is up to 16 bytes.
template <class Unit>
struct copy_rows {
  static constexpr int width = per_vector<Unit>;

  std::byte* to;
  std::byte* from;
  index_t to_step;  // In elements.
  index_t from_step;
  index_t length;
  divider vectors;
  device_walk<2> outer;

  OPKILN_DEVICE void run(index_t item) const {
    const index_t first = width * vectors.take(item);
    const auto count = static_cast<int>(lesser(length - first, width));
    const lanes<index_t, 2> offsets = outer.offsets_of(item);
    store_lanes(element_at<Unit>(to, offsets[0]) + (first * to_step), to_step, count,
                load_lanes<width>(element_at<Unit>(from, offsets[1]) + (first * from_step),
                                  from_step, count));
  }
};

// A transpose goes through a square in shared memory, so that both sides are coalesced. A row of
// the output is a column of the input.
template <class Unit>
struct copy_squares {
  static constexpr int threads = 256;
  static constexpr int resident = 4;
  static constexpr int side = 32;
  static constexpr int pitch = side + 1;  // A column then lies in all banks.

  std::byte* to;
  std::byte* from;
  index_t to_row;  // In elements.
  index_t from_row;
  index_t rows;  // Of the output.
  index_t columns;
  divider squares_across;
  divider squares_down;
  device_walk<2> outer;

  OPKILN_DEVICE void run(index_t task) const {
    const index_t left = side * squares_across.take(task);
    const index_t top = side * squares_down.take(task);
    const lanes<index_t, 2> offsets = outer.offsets_of(task);
    Unit* const square = shared_at<Unit>(0);
    const int lane = thread_index() % side;
    OPKILN_UNROLL
    for (int i = 0; i < side; i += threads / side) {
      const int x = i + (thread_index() / side);
      if (top + lane < rows && left + x < columns)
        square[(lane * pitch) + x] =
            element_at<Unit>(from, offsets[1])[((left + x) * from_row) + top + lane];
    }
    barrier();
    OPKILN_UNROLL
    for (int i = 0; i < side; i += threads / side) {
      const int y = i + (thread_index() / side);
      if (top + y < rows && left + lane < columns)
        element_at<Unit>(to, offsets[0])[((top + y) * to_row) + left + lane] =
            square[(y * pitch) + lane];
    }
  }
};

// The axis along which the input is adjacent, if the copy is a transpose worth squares. Else 0.
constexpr int transposed_axis(const map_spec<1>& spec) {
  constexpr index_t least_side = 8;
  const walk_ref walk = spec.walk.ref();
  const int bytes = spec.arrays[0].element_bytes;
  if (walk.step(0, 0) != bytes || walk.step(0, 1) == bytes || walk.step(0, 1) == 0) return 0;
  for (int axis = 1; axis < walk.rank && walk.extent(0) >= least_side; ++axis) {
    if (walk.step(axis, 1) == bytes && walk.extent(axis) >= least_side) return axis;
  }
  return 0;
}

template <class Unit>
status run_copy_rows(const device_array_call& call) {
  constexpr index_t bytes = sizeof(Unit);
  const walk_ref walk = call.spec_as<map_spec<1>>().walk.ref();
  const copy_rows<Unit> job{call.data[0],
                            call.data[1],
                            walk.step(0, 0) / bytes,
                            walk.step(0, 1) / bytes,
                            walk.extent(0),
                            divide_up(walk.extent(0), per_vector<Unit>),
                            device_walk<2>(walk, 1)};
  return launch_items(job, job.outer.cells() * job.vectors.size(), call.workers.stream);
}

template <class Unit>
status run_copy_squares(const device_array_call& call) {
  using squares = copy_squares<Unit>;
  constexpr index_t bytes = sizeof(Unit);
  const walk_ref walk = call.spec_as<map_spec<1>>().walk.ref();
  const int axis = transposed_axis(call.spec_as<map_spec<1>>());
  const squares job{call.data[0],
                    call.data[1],
                    walk.step(axis, 0) / bytes,
                    walk.step(0, 1) / bytes,
                    walk.extent(axis),
                    walk.extent(0),
                    divide_up(walk.extent(0), squares::side),
                    divide_up(walk.extent(axis), squares::side),
                    device_walk<2>(walk, 1U | (1U << axis))};
  return launch(job, job.outer.cells() * job.squares_down.size() * job.squares_across.size(),
                call.workers.stream, squares::side * squares::pitch * bytes);
}

inline constexpr unsigned by_rows = 1;
inline constexpr unsigned by_squares = 2;

template <class Config, class Dtype>
constexpr unsigned choose(copy_op<Dtype> /*operation*/, const map_spec<1>& spec) {
  return transposed_axis(spec) == 0 ? by_rows : by_squares;
}
template <class Config, class Dtype>
constexpr void prepare(copy_op<Dtype> /*operation*/, device_array_spec<map_spec<1>>& spec) {
  using unit = unsigned_of<sizeof(storage_t<Dtype>)>;
  if constexpr ((kernels_of<Config> & by_rows) != 0) spec.run = &run_copy_rows<unit>;
  if constexpr ((kernels_of<Config> & by_squares) != 0) {
    if (transposed_axis(spec) != 0) spec.run = &run_copy_squares<unit>;
  }
}

}  // namespace opkiln::detail::OPKILN_GPU
