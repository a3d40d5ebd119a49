// Long sums without atomics: blocks sum slices into the workspace, and a second kernel adds those
// in a fixed order. The same call therefore always gives the same bits.
#pragma once

#include <ops/backend/gpu/divider.hpp>
#include <ops/backend/gpu/element.hpp>
#include <ops/backend/gpu/launch.hpp>
#include <ops/backend/gpu/long_sums.hpp>
#include <ops/detail/core/tasks.hpp>
#include <ops/filter.hpp>

namespace opkiln::detail::OPKILN_GPU {

// Each slice is a filter in oihw order.
template <class Dst>
struct add_slices {
  static constexpr int threads = 256;
  static constexpr int resident = 4;
  static constexpr int elements_per_group = 4;  // A group of 32 lanes fits either size of warp.
  static constexpr int lanes_per_element = 32 / elements_per_group;
  static constexpr int elements_per_block = threads / lanes_per_element;

  const float* partial;
  index_t slices;
  index_t elements;
  divider taps;
  divider inputs;
  Dst* filter;
  filter_indexer position;

  OPKILN_DEVICE void run(index_t task) const {
    const int lane = thread_index() % 32;
    const index_t element = (task * elements_per_block) +
                            (thread_index() / 32 * elements_per_group) +
                            (lane % elements_per_group);
    float total = 0;
    if (element < elements) {
      for (index_t slice = lane / elements_per_group; slice < slices; slice += lanes_per_element) {
        total += partial[(slice * elements) + element];
      }
    }
    total = sum_of_lanes(total, elements_per_group, 32);
    if (element >= elements || lane >= elements_per_group) return;
    index_t o = element;
    const index_t tap = taps.take(o);
    const index_t i = inputs.take(o);
    filter[position(o, i, 0, tap)] = narrowed<Dst>(total);
  }
};

inline checked bytes_of_slices(const filter_shape& size, index_t slices) {
  return (checked(size.outputs) * size.inputs * size.h * size.w * slices * 4)
      .in_whole_cache_lines();
}

template <class Dst>
status finish_slices(const worker_set& workers, index_t slices, const filter_shape& size,
                     void* filter, const filter_indexer& position) {
  const auto elements = static_cast<index_t>(filter_elements(size));
  const add_slices<Dst> job{reinterpret_cast<const float*>(workers.shared),
                            slices,
                            elements,
                            size.h * size.w,
                            size.inputs,
                            static_cast<Dst*>(filter),
                            position};
  return launch(job, divide_up(elements, job.elements_per_block), workers.stream);
}

}  // namespace opkiln::detail::OPKILN_GPU
