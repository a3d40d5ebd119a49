// The roofline: the longer of the products at their peak rate, and moving the compulsory bytes.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>

#include <ops/backend/cpu/conv.hpp>

#include "candidate.hpp"

#define OPKILN_KERNEL_FILE <roofline.inc>
#include <ops/backend/cpu/isa/for_each.inc>

namespace bench {
namespace {

template <class Use>
void with_target(testing::engine isa, const Use& use) {
  boost::mp11::mp_for_each<ops::detail::all_targets>([&]<class Target>(Target target) {
    if (std::string_view(Target::isa::name) == name_of(isa)) use(target);
  });
}

template <int Streams>
candidate copy_in(const conditions& held, index_t bytes_read, index_t bytes_written) {
  const index_t threads = held.threads;
  const auto stream_of = [&](index_t bytes) {
    return ops::detail::round_up(ops::detail::divide_up(bytes, threads * Streams), 64);
  };
  const index_t reads = stream_of(bytes_read);
  const index_t writes = stream_of(bytes_written);
  const auto from = allocate(static_cast<std::size_t>(reads * Streams * threads));
  const auto to = allocate(static_cast<std::size_t>(writes * Streams * threads));
  candidate copy{"copy", side::copy, {}};
  with_target(held.isa, [&](auto target) {
    copy.run = [=] {
      const auto move_share = [&](index_t i) {
        move_bytes<Streams>(target, from.get() + (i * Streams * reads), reads,
                            to.get() + (i * Streams * writes), writes);
      };
      if (threads == 1) return move_share(0);
#pragma omp parallel for num_threads(threads) schedule(static)
      for (index_t i = 0; i < threads; ++i) move_share(i);
    };
  });
  return copy;
}

}  // namespace

double peak_multiplications_per_microsecond(const conditions& held, bool quantized) {
  double best = 0;
  with_target(held.isa, [&](auto target) {
    for (int attempt = 0; attempt < 30; ++attempt) {
      const auto start = std::chrono::steady_clock::now();
      double products = 0;
#pragma omp parallel num_threads(held.threads) reduction(+ : products)
      products += multiply_in_registers(target, quantized, 1'000'000);
      const std::chrono::duration<double, std::micro> taken =
          std::chrono::steady_clock::now() - start;
      best = std::max(best, products / taken.count());
    }
  });
  return best;
}

void add_copy(const operands& given, const conditions& held, candidates& all) {
  const workload& w = given.work;
  index_t read = count_of(w.input);
  index_t written = count_of(w.output());
  if (w.op == operation::conv1x1) read = std::min(read, written / w.outputs * w.input.c);
  if (w.op == operation::depthwise_backward_data) std::swap(read, written);
  if (w.op == operation::depthwise_backward_filter) read += std::exchange(written, 0);
  (w.op == operation::depthwise_backward_filter ? written : read) += std::ssize(given.filter);

  all.push_back(copy_in<1>(held, read * w.element_bytes(), written * w.element_bytes()));
  all.push_back(copy_in<4>(held, read * w.element_bytes(), written * w.element_bytes()));
}

}  // namespace bench
