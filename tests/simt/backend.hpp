// The backend tags of the executor, without and with a library.
#pragma once

#include <ops/backend.hpp>

namespace simt {

struct backend {
  static constexpr opkiln::detail::backend_info info{"simt", opkiln::memory::device};
};
template <class Library>
struct backend_with : backend {
  using library = Library;
};

}  // namespace simt
