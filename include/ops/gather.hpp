// Taking entries of a table along one axis, as an embedding does.
#pragma once

#include <ops/array_plan.hpp>

namespace opkiln {

/// No array has gaps. The output has the axes of `indices` in the place of `axis`. A negative index
/// counts from the end, and one outside the table is the error `index_out_of_range`.
struct gather_problem {
  dims table{};
  dims indices{};
  index_t axis = 0;
};

namespace detail {

// The table is (outer, entries, entry_bytes), and the output (outer, count, entry_bytes).
struct gather_spec : array_spec<2> {
  index_t outer = 0;
  index_t entries = 0;
  index_t entry_bytes = 0;
  index_t count = 0;
};

OPKILN_BY_FLAGS [[gnu::cold, gnu::noinline]] constexpr bool resolve_gather(gather_problem given,
                                                                           gather_spec& spec,
                                                                           status& error) {
  if (!check_form("table", given.table, spec.arrays[1], error) ||
      !check_form("indices", given.indices, spec.arrays[2], error) ||
      !settle_axis(given.axis, given.table.size(), error))
    return false;
  const auto axis = static_cast<int>(given.axis);
  for (int i = 0; i < given.table.size(); ++i) {
    if (i != axis) spec.output.push_back(given.table[i]);
    for (int j = 0; i == axis && j < given.indices.size(); ++j)
      spec.output.push_back(given.indices[j]);
  }
  spec.outer = given.table.elements(0, axis);
  spec.entries = given.table[axis];
  spec.entry_bytes = given.table.elements(axis + 1) * spec.arrays[0].element_bytes;
  spec.count = given.indices.elements();
  return check_form("output", spec.output, spec.arrays[0], error);
}

template <class Dtype, class Index>
struct gather_op {
  static constexpr const char* name = "gather";
  static_assert(Dtype::info.bits >= 8 && mp::mp_contains<mp_list<i8, u8, i32, i64>, Index>::value,
                "opkiln: gather takes a table of whole bytes, and indices of i8, u8, i32 or i64");
  using signature = Dtype(Dtype, Index);
  using problem = gather_problem;
  using spec = gather_spec;

  OPKILN_BY_FLAGS static constexpr bool resolve(const problem& given, spec& resolved,
                                                status& error) {
    return resolve_gather(given, resolved, error);
  }
};

template <class Types>
struct gather_of {
  using type = gather_op<Types, i64>;
};
template <class Dtype, class Index>
struct gather_of<Dtype(Dtype, Index)> {
  using type = gather_op<Dtype, Index>;
};

}  // namespace detail

/// `Types` is the table's dtype, for indices of `i64`, or a signature such as `f32(f32, i32)`. With
/// 8-bit indices into 256 bytes, it is a lookup table in vector registers.
template <class Types, class Backend>
struct gather : detail::array_kernel<typename detail::gather_of<Types>::type, Backend> {};

}  // namespace opkiln
