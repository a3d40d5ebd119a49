// map. A thread takes a few neighbours of the innermost axis, and calls the function on each.
#pragma once

#include <cstddef>
#include <utility>

#include <ops/backend/gpu/array/walk.hpp>
#include <ops/map.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Function, class Output, class... Inputs>
struct map_job {
  static constexpr int arrays = 1 + sizeof...(Inputs);
  // Each lane repeats the function's code, so bytes stop at eight.
  static constexpr int width =
      sizeof(stored_as<Output>) <= 2 && ((sizeof(stored_as<Inputs>) <= 2) && ...) ? 8 : 4;

  std::byte* data[arrays];
  index_t steps[arrays];  // Of the innermost axis, in elements.
  index_t length;
  divider vectors;
  device_walk<arrays> outer;

  OPKILN_DEVICE static lanes<stored_as<Output>, width> results_of(
      const lanes<stored_as<Inputs>, width>&... inputs) {
    lanes<stored_as<Output>, width> results;
    OPKILN_UNROLL
    for (int i = 0; i < width; ++i)
      results[i] = stored_result<Output>(Function::apply(value_of<Inputs>(inputs[i])...));
    return results;
  }

  template <std::size_t... Number>
  OPKILN_DEVICE void map_vector(index_t item, std::index_sequence<Number...> /*inputs*/) const {
    const index_t first = width * vectors.take(item);
    const auto count = static_cast<int>(lesser(length - first, width));
    const lanes<index_t, arrays> offsets = outer.offsets_of(item);
    store_lanes(element_at<stored_as<Output>>(data[0], offsets[0]) + (first * steps[0]), steps[0],
                count,
                results_of(load_lanes<width>(
                    element_at<stored_as<Inputs>>(data[Number + 1], offsets[Number + 1]) +
                        (first * steps[Number + 1]),
                    steps[Number + 1], count)...));
  }
  OPKILN_DEVICE void run(index_t item) const {
    map_vector(item, std::index_sequence_for<Inputs...>{});
  }

  static status start(const device_array_call& call) {
    const auto& spec = call.spec_as<map_spec<sizeof...(Inputs)>>();
    const walk_ref walk = spec.walk.ref();
    map_job job{
        {}, {}, walk.extent(0), divide_up(walk.extent(0), width), device_walk<arrays>(walk, 1)};
    for (int i = 0; i < arrays; ++i) {
      job.data[i] = call.data[i];
      job.steps[i] = walk.step(0, i) / spec.arrays[i].element_bytes;
    }
    return launch_items<128, 2>(job, job.outer.cells() * job.vectors.size(), call.workers.stream);
  }
};

template <class Config, class Function, class Output, class... Inputs, class Spec>
constexpr void prepare(map_op<Function, Output(Inputs...)> /*operation*/, Spec& spec) {
  spec.run = &map_job<Function, Output, Inputs...>::start;
}

}  // namespace opkiln::detail::OPKILN_GPU
