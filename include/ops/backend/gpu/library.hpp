// What the kernels ask of a vendor's matrix library.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

#include <ops/backend.hpp>
#include <ops/detail/core/tasks.hpp>
#include <ops/dtype.hpp>

namespace opkiln::detail {

// Stored column by column. Distances count elements.
struct library_matrix {
  const void* data = nullptr;
  index_t column_step = 0;
  index_t batch_step = 0;
  bool transposed = false;
};

// For each of a batch, `result = a * b + addend + bias`, summed in f32. After any transposition, a
// is rows by depth and b is depth by columns.
struct library_product {
  dtype factor_type;
  dtype result_type;  // That of the addend and the bias too.
  index_t rows = 0;
  index_t columns = 0;
  index_t depth = 0;
  index_t batch = 1;
  library_matrix a{};
  library_matrix b{};
  library_matrix result{};
  library_matrix addend{};     // May be absent.
  const void* bias = nullptr;  // One for each row. May be absent.
};

// A library's header specialises this with
//   static result<bool> multiply(const library_product&, std::span<std::byte> scratch, const
//   workers&)
// which gives false, and queues nothing, if the library has no kernel for the product.
template <class Library>
struct matrix_library {
  static_assert(sizeof(Library) == 0,
                "opkiln: cuda_with<cublas> needs <ops/backend/cublas.hpp> where it is compiled");
};

// `void` if the backend has none, or if the kernel has no use for it.
template <class Backend, bool Useful>
struct library_choice {
  using type = void;
};
template <class Backend>
  requires requires { typename Backend::library; }
struct library_choice<Backend, true> {
  using type = typename Backend::library;
};
template <class Config, bool Useful>
using library_of = typename library_choice<typename Config::backend, Useful>::type;

// Scratch for a product that the library cuts along its depth.
inline constexpr index_t library_scratch = index_t{4} << 20;

}  // namespace opkiln::detail
