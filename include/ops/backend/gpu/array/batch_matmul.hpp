// batch_matmul as a tiled product, or by a library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include <ops/backend/gpu/alignment.hpp>
#include <ops/backend/gpu/array/walk.hpp>
#include <ops/backend/gpu/library.hpp>
#include <ops/backend/gpu/product/product.hpp>
#include <ops/batch_matmul.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Dtype>
using factor_element =
    std::conditional_t<std::is_same_v<Dtype, u8>, unsigned_byte, element_of<Dtype>>;

// The product takes a negative offset for padding, so offsets count from each array's lowest byte.
template <class Element, class Output>
struct matrices_product {
  using element = Element;
  using sum = sum_of<Element>;
  static constexpr index_t bytes = sizeof(Element);
  struct entry {
    index_t result_at;
    index_t a_at;
    index_t b_at;
    index_t first_depth;
    index_t last_depth;
    index_t stored_columns;
  };

  Output* output;
  factor<Element> a;
  factor<Element> b;
  lanes<matrix_steps, 3> steps;  // In elements.
  lanes<index_t, 3> before;      // In bytes.
  device_walk<3> batch;
  index_t rows;
  index_t columns;
  index_t depth;
  index_t entries;
  result_order order;

  matrices_product(const matmul_spec& spec, std::byte* const* data)
      : output(reinterpret_cast<Output*>(data[0] - spec.arrays[0].before)),
        a(data[1] - spec.arrays[1].before, runs_of(spec, 1, data[1], spec.steps[1], spec.rows)),
        b(data[2] - spec.arrays[2].before,
          runs_of(spec, 2, data[2], spec.steps[2].transposed(), spec.columns)),
        steps{{in_elements(spec, 0), in_elements(spec, 1), in_elements(spec, 2)}},
        before{{spec.arrays[0].before, spec.arrays[1].before, spec.arrays[2].before}},
        batch(spec.batch.ref()),
        rows(spec.rows),
        columns(spec.columns),
        depth(spec.depth),
        entries(batch.cells()),
        order{.along_rows = steps[0].row == 1 && steps[0].column != 1} {}

  [[nodiscard]] index_t longest_sum() const { return depth; }
  [[nodiscard]] OPKILN_DEVICE entry entry_at(index_t cell) const {
    const lanes<index_t, 3> offsets = batch.offsets_of(cell);
    return {(before[0] + offsets[0]) / index_t{sizeof(Output)},
            (before[1] + offsets[1]) / bytes,
            (before[2] + offsets[2]) / bytes,
            0,
            depth,
            columns};
  }
  [[nodiscard]] OPKILN_DEVICE index_t a_row(const entry& own, index_t row) const {
    return own.a_at + (row * steps[1].row);
  }
  [[nodiscard]] OPKILN_DEVICE index_t a_depth(const entry& /*own*/, index_t k) const {
    return k * steps[1].column;
  }
  [[nodiscard]] OPKILN_DEVICE index_t b_row(const entry& own, index_t column) const {
    return own.b_at + (column * steps[2].column);
  }
  [[nodiscard]] OPKILN_DEVICE index_t b_depth(const entry& /*own*/, index_t k) const {
    return k * steps[2].row;
  }
  [[nodiscard]] OPKILN_DEVICE index_t result_row(const entry& own, index_t row) const {
    return own.result_at + (row * steps[0].row);
  }
  OPKILN_DEVICE void store(const entry& /*own*/, const result_strand<sum>& strand) const {
    strand.for_each(order.along_rows, [&](const result_quad<sum>& done) {
      quad<Output> out;
      if constexpr (is_integer<Element>) {
        out = same_bits_as<quad<Output>>(done.sums);
      } else {
        out = narrowed<Output>(done.sums);
      }
      store_some(output + done.row_offset + (done.column * steps[0].column),
                 order.along_rows ? 1 : steps[0].column, strand.count, out);
    });
  }

 private:
  static matrix_steps in_elements(const matmul_spec& spec, int array) {
    const int size = spec.arrays[array].element_bytes;
    return {spec.steps[array].row / size, spec.steps[array].column / size};
  }

  // `step` is that of a factor of `count` rows by the depth.
  static factor_runs runs_of(const matmul_spec& spec, int array, const std::byte* first,
                             matrix_steps step, index_t count) {
    index_t aligned = common_power_of_two({16, phase_of(first)});
    const walk_ref batch = spec.batch.ref();
    for (int axis = 0; axis < batch.rank; ++axis)
      aligned = common_power_of_two({aligned, batch.step(axis, array)});
    const auto run = [&](index_t own_step, index_t extent, index_t other_step) {
      return own_step != bytes ? 1
                               : common_power_of_two({aligned, extent * bytes, other_step}) / bytes;
    };
    return {run(step.column, spec.depth, step.row), run(step.row, count, step.column),
            step.row == bytes};
  }
};

// An array's transposed matrices as a library sees them, if their rows or columns are adjacent.
inline std::optional<library_matrix> as_transposed_matrix(const matmul_spec& spec, int array,
                                                          const void* first, size2 size) {
  const int bytes = spec.arrays[array].element_bytes;
  const index_t row = size.h == 1 ? size.w : spec.steps[array].row / bytes;
  const index_t column = size.w == 1 ? 1 : spec.steps[array].column / bytes;
  const index_t batch_step = spec.batch.ref().step(0, array) / bytes;
  if (batch_step < 0) return {};
  if (column == 1 && row >= size.w) return {{first, row, batch_step}};
  if (row == 1 && column >= size.h && array > 0) return {{first, column, batch_step, true}};
  return {};
}

// It stores by columns, so it gets the transposed factors in the other order.
template <class Library>
result<bool> matmul_by_library(const device_array_call& call, dtype type) {
  const auto& spec = call.spec_as<matmul_spec>();
  const auto output = as_transposed_matrix(spec, 0, call.data[0], {spec.rows, spec.columns});
  const auto left = as_transposed_matrix(spec, 1, call.data[1], {spec.rows, spec.depth});
  const auto right = as_transposed_matrix(spec, 2, call.data[2], {spec.depth, spec.columns});
  if (!output || !left || !right || spec.batch.ref().rank > 1 || spec.depth > longest_plain_sum)
    return false;
  return matrix_library<Library>::multiply({type, type, spec.columns, spec.rows, spec.depth,
                                            spec.batch.ref().cells(), *right, *left, *output},
                                           {call.workers.shared, library_scratch}, call.workers);
}

template <class Dtype, class Library, unsigned Kernels>
status run_matmul_kernel(const device_array_call& call) {
  if constexpr (!std::is_void_v<Library>) {
    if (call.workers.cublas != nullptr) {
      const result<bool> queued = matmul_by_library<Library>(call, Dtype{});
      if (!queued || *queued) return queued.error();
    }
  }
  using output = storage_t<typename batch_matmul_op<Dtype>::output>;
  const matrices_product<factor_element<Dtype>, output> product(call.spec_as<matmul_spec>(),
                                                                call.data);
  return start_product<Kernels>(product, 0, call.workers.stream);
}

template <class Config, class Dtype>
constexpr unsigned choose(batch_matmul_op<Dtype> /*operation*/, const matmul_spec& spec) {
  return tiles_for<factor_element<Dtype>>(spec.rows, spec.columns, spec.depth);
}
template <class Config, class Dtype>
constexpr void prepare(batch_matmul_op<Dtype> /*operation*/, device_array_spec<matmul_spec>& spec) {
  using library = library_of<Config, is_float_dtype<Dtype>>;
  if (!std::is_void_v<library>) spec.workspace.shared = library_scratch;
  spec.run = &run_matmul_kernel<Dtype, library, kernels_of<Config>>;
}

}  // namespace opkiln::detail::OPKILN_GPU
