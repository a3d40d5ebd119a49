#include "simt/executor.hpp"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstring>
#include <memory>
#include <random>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

namespace simt {
namespace {

namespace context = boost::context;

constexpr unsigned most_threads = 1024;
constexpr std::size_t stack_bytes = std::size_t{128} * 1024;

enum class state : std::uint8_t { waits_for_warp, waits_for_block, done };

struct lane {
  context::fiber fiber;
  state now = state::done;
  unsigned exchanges = 0;
  int barriers = 0;
};

struct scheduler {
  std::array<lane, most_threads> lanes;
  // Two sets, so that a lane can give its next words while others still read the last.
  std::array<std::array<lane_words, most_threads>, 2> words{};
  context::fiber caller;
  const std::function<void()>* body = nullptr;
  int ignored_barrier = -1;
  std::minstd_rand dice{1};
};

// Never destroyed: ASan cannot follow the exception that unwinds a fiber.
scheduler& the_scheduler() {
  static auto* const only = new scheduler;
  return *only;
}

void park(state why) {
  scheduler& all = the_scheduler();
  all.lanes[current.thread.x].now = why;
  all.caller = std::move(all.caller).resume();
}

void resume(unsigned thread) {
  lane& own = the_scheduler().lanes[thread];
  if (!own.fiber) {
    own.fiber = {std::allocator_arg, context::protected_fixedsize_stack(stack_bytes),
                 [](context::fiber&& caller) -> context::fiber {
                   the_scheduler().caller = std::move(caller);
                   for (;; park(state::done)) (*the_scheduler().body)();
                 }};
  }
  current.thread.x = thread;
  own.fiber = std::move(own.fiber).resume();
}

[[noreturn]] void abandon(const char* why) {
  static auto* const stuck = new std::vector<context::fiber>;
  for (lane& each : the_scheduler().lanes) {
    if (each.now != state::done) stuck->push_back(std::move(each.fiber));
    each.now = state::done;
  }
  throw std::runtime_error(why);
}

// True if all of these lanes are in that state. It is a fault if only some are.
bool all_in(state wanted, unsigned first, unsigned count, const char* fault) {
  const lane* const lanes = &the_scheduler().lanes[first];
  const auto found =
      std::count_if(lanes, lanes + count, [&](const lane& each) { return each.now == wanted; });
  if (found != 0 && found != count) abandon(fault);
  return found != 0;
}

unsigned in_order(const machine& on, unsigned i, unsigned count) {
  return on.reversed ? count - 1 - i : i;
}

void run_warp(const machine& on, unsigned first, unsigned count) {
  do {
    for (unsigned i = 0; i < count; ++i) resume(first + in_order(on, i, count));
  } while (all_in(state::waits_for_warp, first, count, "only a part of a warp reached a shuffle"));
}

void run_block(const machine& on, unsigned threads) {
  const auto warp = static_cast<unsigned>(on.warp_size);
  const unsigned warps = (threads + warp - 1) / warp;
  for (lane& each : std::span(the_scheduler().lanes).first(threads)) {
    each.exchanges = 0;
    each.barriers = 0;
  }
  do {
    for (unsigned i = 0; i < warps; ++i) {
      const unsigned first = in_order(on, i, warps) * warp;
      run_warp(on, first, std::min(warp, threads - first));
    }
  } while (all_in(state::waits_for_block, 0, threads, "only a part of a block reached a barrier"));
}

}  // namespace

const char* refusal_of(const grid& size) {
  if (size.threads < 1 || size.threads > most_threads) return "a block has 1 to 1024 threads";
  if (size.blocks < 1 || size.blocks > 0x7FFFFFFF) return "a grid has 1 to 2^31 - 1 blocks";
  if (size.blocks * size.threads > 0xFFFFFFFF) return "a grid has fewer than 2^32 threads";
  return size.shared_bytes > 48 * 1024 ? "a block has 48 KB of shared memory" : nullptr;
}

void run_grid(const machine& on, const grid& size, const std::function<void()>& thread) {
  std::vector<std::byte> shared(size.shared_bytes - on.shared_shortfall);
  the_scheduler().ignored_barrier = on.ignored_barrier;
  the_scheduler().body = &thread;
  current = {.shared = shared.data(), .warp_size = on.warp_size};
  const auto blocks = static_cast<unsigned>(size.blocks);
  std::vector<unsigned> order(blocks);
  for (unsigned i = 0; i < blocks; ++i) order[i] = in_order(on, i, blocks);
  if (on.shuffles_blocks) std::ranges::shuffle(order, the_scheduler().dice);
  for (const unsigned block : order) {
    current.block.x = block;
    if (!shared.empty()) std::memset(shared.data(), 0xFF, shared.size());
    run_block(on, size.threads);
  }
}

void wait_for_block() {
  scheduler& all = the_scheduler();
  if (all.lanes[current.thread.x].barriers++ != all.ignored_barrier) park(state::waits_for_block);
}

const lane_words* exchange(const lane_words& own) {
  scheduler& all = the_scheduler();
  const unsigned thread = current.thread.x;
  auto& words = all.words[all.lanes[thread].exchanges++ % 2];
  words[thread] = own;
  park(state::waits_for_warp);
  return &words[thread - (thread % static_cast<unsigned>(current.warp_size))];
}

}  // namespace simt
