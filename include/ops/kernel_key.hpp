// What tells one kernel of an operator from another, as run-time values.
#pragma once

#include <ops/backend.hpp>
#include <ops/dtype.hpp>
#include <ops/layout.hpp>

namespace opkiln {

/// Two dtypes or two layouts, for an operator that converts: `from_to<u8, f32>`.
template <class From, class To>
struct from_to {
  using src = From;
  using dst = To;
};

/// `types<>` as a value. One dtype alone abbreviates the operator's usual signature for it, and
/// two mean `from_to`.
struct signature {
  dtype src{};
  dtype weights{};
  dtype dst{};

  OPKILN_BY_FLAGS constexpr signature() = default;
  OPKILN_BY_FLAGS constexpr signature(dtype usual) : src(usual) {}
  template <dtype_tag Tag>
  OPKILN_BY_FLAGS constexpr signature(Tag usual) : src(usual) {}
  OPKILN_BY_FLAGS constexpr signature(dtype from, dtype to) : src(from), dst(to) {}
  OPKILN_BY_FLAGS constexpr signature(dtype first, dtype second, dtype result)
      : src(first), weights(second), dst(result) {}

  OPKILN_BY_FLAGS friend constexpr bool operator==(const signature&, const signature&) = default;
};

/// The layouts of a kernel's input and output. Only a few operators let them differ.
struct layout_pair {
  layout src{};
  layout dst{};

  OPKILN_BY_FLAGS constexpr layout_pair() = default;
  OPKILN_BY_FLAGS constexpr layout_pair(layout both) : src(both), dst(both) {}
  template <layout_tag Tag>
  OPKILN_BY_FLAGS constexpr layout_pair(Tag both) : src(both), dst(both) {}
  OPKILN_BY_FLAGS constexpr layout_pair(layout from, layout to) : src(from), dst(to) {}

  OPKILN_BY_FLAGS friend constexpr bool operator==(const layout_pair&,
                                                   const layout_pair&) = default;
};

/// A kernel's first three template arguments.
struct kernel_key {
  signature types{};
  layout_pair layout{};
  opkiln::backend backend{};

  OPKILN_BY_FLAGS friend constexpr bool operator==(const kernel_key&, const kernel_key&) = default;
};

}  // namespace opkiln
