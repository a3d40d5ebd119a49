#include "simt/stream.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <stdexcept>
#include <utility>

namespace simt {
namespace {

bool protect(std::span<std::byte> bytes, int access) {
  const std::size_t before = reinterpret_cast<std::uintptr_t>(bytes.data()) % sysconf(_SC_PAGESIZE);
  return mprotect(bytes.data() - before, before + bytes.size(), access) == 0;
}

std::size_t page_bytes() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

// The whole pages of each allocation, by its first byte.
std::map<void*, std::span<std::byte>>& allocations() {
  static std::map<void*, std::span<std::byte>> all;
  return all;
}

void set_access(int access) {
  for (const auto& [first, pages] : allocations()) protect(pages, access);
}

}  // namespace

stream& stream::of(opkiln::stream_ref handle) {
  if (handle.handle != nullptr) return *static_cast<stream*>(handle.handle);
  if (default_one == nullptr) throw std::runtime_error("work was queued on the default stream");
  return *default_one;
}

void stream::close_memory(std::span<std::byte> bytes) {
  if (bytes.empty()) return;
  if (!protect(bytes, PROT_NONE)) throw std::runtime_error("mprotect failed");
  closed_.push_back(bytes);
}

void stream::open_memory() noexcept {
  for (const std::span<std::byte> each : std::exchange(closed_, {}))
    protect(each, PROT_READ | PROT_WRITE);
}

void stream::wait() {
  open_memory();
  set_access(PROT_READ | PROT_WRITE);
  for (const std::function<void()>& work : std::exchange(queued_, {})) work();
  set_access(PROT_NONE);
}

std::byte* allocate(std::size_t bytes) {
  constexpr std::size_t alignment = 256;
  const std::size_t taken = (bytes + alignment - 1) / alignment * alignment;
  const std::size_t open = ((taken / page_bytes()) + 1) * page_bytes();
  void* const mapped =
      mmap(nullptr, open + page_bytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const std::span pages(static_cast<std::byte*>(mapped), open);
  if (mapped == MAP_FAILED || !protect(pages, PROT_READ | PROT_WRITE))
    throw std::runtime_error("mmap failed");
  std::memset(pages.data(), 0xFF, open);
  protect(pages, PROT_NONE);
  allocations()[pages.data() + open - taken] = pages;
  return pages.data() + open - taken;
}

void release(void* first) {
  if (first == nullptr) return;
  const std::span<std::byte> pages = allocations().at(first);
  munmap(pages.data(), pages.size() + page_bytes());
  allocations().erase(first);
}

}  // namespace simt
