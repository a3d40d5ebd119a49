// The executor's streams and memory. Work only runs when its stream is waited for, and the host
// faults if it touches device memory before that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include <ops/context.hpp>

#include "simt/executor.hpp"

namespace simt {

class stream {
 public:
  explicit stream(const machine& on = {}) : on_(on) {}
  stream(const stream&) = delete;
  stream& operator=(const stream&) = delete;
  ~stream() { open_memory(); }

  // Throws for the default stream, unless there is one: tests lend theirs, so work there has gone
  // astray.
  static stream& of(opkiln::stream_ref handle);
  static inline stream* default_one = nullptr;

  [[nodiscard]] const machine& on() const { return on_; }

  // Makes these bytes, which must have their pages to themselves, device memory until `wait`.
  void close_memory(std::span<std::byte> bytes);
  void queue(std::function<void()> work) { queued_.push_back(std::move(work)); }
  void wait();

  // For tests of failures: this many more calls succeed, if it is not negative.
  std::int64_t calls_until_failure = -1;
  // What has been asked of it.
  int launches = 0;
  int allocations = 0;

 private:
  void open_memory() noexcept;

  machine on_;
  std::vector<std::function<void()>> queued_;
  std::vector<std::span<std::byte>> closed_;
};

// Device memory that starts as poison, and ends at a page that faults. Only queued work can touch
// it.
std::byte* allocate(std::size_t bytes);
void release(void* first);

}  // namespace simt
