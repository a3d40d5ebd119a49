#include "support/guarded_buffer.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <span>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(first, size) static_cast<void>(0)
#define ASAN_UNPOISON_MEMORY_REGION(first, size) static_cast<void>(0)
#endif

#include "support/property.hpp"

namespace testing {
namespace {

[[gnu::no_sanitize_address]] bool is_poison(const std::byte* first, const std::byte* last) {
  while (first != last && *first == poison) ++first;
  return first == last;
}

}  // namespace

guarded_buffer::guarded_buffer(std::size_t size, guard side, std::size_t shift)
    : mapping_(nullptr, {0}) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets any
  static const int guard_access =
      setting("OPKILN_NO_GUARD_PAGES", "").empty() ? PROT_NONE : PROT_READ;
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t inner = (size + shift + page) / page * page;
  void* const mapped =
      mmap(nullptr, inner + (2 * page), guard_access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  mapping_ = {static_cast<std::byte*>(mapped), unmap{inner + (2 * page)}};
  accessible_ = {mapping_.get() + page, inner};
  if (mprotect(accessible_.data(), inner, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  std::ranges::fill(accessible_, poison);
  bytes_ = accessible_.subspan(side == guard::end     ? inner - size
                               : side == guard::start ? 0
                                                      : shift,
                               size);
  ASAN_POISON_MEMORY_REGION(accessible_.data(), inner);
  ASAN_UNPOISON_MEMORY_REGION(bytes_.data(), size);
}

bool guarded_buffer::slack_is_intact() const {
  return is_poison(accessible_.data(), bytes_.data()) &&
         is_poison(bytes_.data() + bytes_.size(), accessible_.data() + accessible_.size());
}

void guarded_buffer::unmap::operator()(std::byte* mapping) const {
  ASAN_UNPOISON_MEMORY_REGION(mapping, size);
  munmap(mapping, size);
}

}  // namespace testing
