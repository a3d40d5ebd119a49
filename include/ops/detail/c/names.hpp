// From the words with which a C caller names a kernel to its key.
#pragma once

#include <ops/c/types.h>

#include <array>
#include <cstddef>
#include <string_view>

#include <ops/kernel_key.hpp>
#include <ops/status.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// Takes the next name off a text such as "qa8,qs8->qa8". It is empty at the end.
inline std::string_view next_name(const char*& text) {
  const auto separates = [](char c) { return c == ',' || c == '-' || c == '>' || c == ' '; };
  while (separates(*text)) ++text;
  const char* const first = text;
  while (*text != '\0' && !separates(*text)) ++text;
  return {first, text};
}

// Gives how many names there are, or 0 if one is unknown or there are too many.
template <class Value, std::size_t Most, class... Tags>
std::size_t read_names(const char* text, std::array<Value, Most>& values,
                       mp_list<Tags...> /*known*/) {
  static constexpr std::array known{Value(Tags{})...};
  for (std::size_t count = 0;; ++count) {
    std::string_view name = next_name(text);
    if (name.empty()) return count;
    if (name == "nchw4" || name == "nchw44_dot") name = "nchw44";
    const Value* found = known.begin();
    while (found != known.end() && name != found->name()) ++found;
    if (found == known.end() || count == Most) return 0;
    values[count] = *found;
  }
}

[[gnu::cold]] inline bool read_key(const opkiln_kernel& named, kernel_key& key, status& error) {
  if (named.op == nullptr || named.dtype == nullptr || named.layout == nullptr ||
      named.backend == nullptr) {
    return refuse(error, errc::invalid_problem, "kernel: give its op, dtype, layout and backend");
  }
  std::array<dtype, 3> types{};
  std::array<layout, 2> orders{};
  std::array<backend, 1> where{};
  const std::string_view backend_name = named.backend;
  const bool with_cublas = backend_name == "cuda+cublas" || backend_name == "cuda+cublas_tf32";
  const std::size_t type_count = read_names(named.dtype, types, all_dtypes{});
  const std::size_t order_count = read_names(named.layout, orders, all_layouts{});
  const std::size_t backend_count =
      read_names(with_cublas ? "cuda" : named.backend, where, mp_list<cpu, reference, cuda, hip>{});
  const auto unknown = [&](const char* field, const char* text) {
    return refuse(error, errc::invalid_problem, "kernel: there is no {} \"{}\"", field, text);
  };
  if (type_count == 0) return unknown("dtype", named.dtype);
  if (order_count == 0) return unknown("layout", named.layout);
  if (backend_count == 0) return unknown("backend", named.backend);
  key = {type_count == 2 ? signature(types[0], types[1]) : signature(types[0], types[1], types[2]),
         {orders[0], orders[order_count - 1]},
         where[0]};
  return true;
}

// The texts are the caller's, so the error must be formatted before the call returns. `option` is
// what a kernel that the library does have fixes otherwise, or null.
inline status missing_entry(const opkiln_kernel& named, const char* option) {
  return {
      errc::missing_kernel,
      "{}{}; add to its manifest:\n[[kernel]]\nop = \"{}\"\ndtype = \"{}\"\nlayout = \"{}\"\n"
      "backend = \"{}\"",
      {option != nullptr
           ? "the library has this kernel only with options, so the problem must state the same "
           : "the library has no such kernel",
       option != nullptr ? option : "", named.op, named.dtype, named.layout, named.backend}};
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
