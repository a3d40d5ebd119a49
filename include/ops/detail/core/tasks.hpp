// Sharing a kernel's tasks and workspace among the caller's threads.
#pragma once

#include <array>
#include <cstddef>
#include <limits>

#include <ops/context.hpp>
#include <ops/detail/core/integer.hpp>
#include <ops/detail/core/tensor.hpp>
#include <ops/status.hpp>

namespace opkiln::detail {

// A plan's scratch: one part for the call and one for each worker, both in whole cache lines.
struct workspace_needs {
  checked shared;
  checked per_worker;

  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::size_t bytes(int workers) const {
    std::size_t total = 0;
    const auto count = static_cast<std::size_t>(greater(workers, 1));
    const bool wrapped = product_wraps(static_cast<std::size_t>(per_worker.value()), count, total);
    if (wrapped || total > checked::limit || shared.overflowed())
      return std::numeric_limits<std::size_t>::max();
    total += static_cast<std::size_t>(shared.value());
    return total == 0 ? 0 : total + cache_line - 1;
  }
};

// A validated context.
struct worker_set {
  executor_ref executor;
  stream_ref stream;
  void* cublas = nullptr;
  byte_range workspace{};  // The part that will be written.
  std::byte* shared = nullptr;
  std::byte* first_scratch = nullptr;
  index_t scratch_bytes = 0;
};

inline namespace OPKILN_FLAGS {

inline bool check_planned(bool is_planned, status& error) {
  return is_planned ||
         refuse(error, errc::invalid_problem, "the plan is empty: planning it failed");
}

// The context has been checked, and `bytes` are what its workers need.
inline void take_context(const context& given, const workspace_needs& needs, std::size_t bytes,
                         worker_set& workers) {
  workers.executor = given.executor;
  workers.stream = given.stream;
  workers.cublas = given.cublas;
  if (bytes == 0) return;
  workers.workspace = {given.workspace.data(), static_cast<index_t>(bytes)};
  workers.shared = align_to_cache_line(given.workspace.data());
  workers.first_scratch = workers.shared + needs.shared.value();
  workers.scratch_bytes = needs.per_worker.value();
}

inline bool check_context(const context& given, const workspace_needs& needs, worker_set& workers,
                          status& error) {
  const int count = given.executor.workers();
  if (count < 1) {
    return refuse(error, errc::invalid_context, "executor: it has {} workers, but needs at least 1",
                  count);
  }
  const std::size_t bytes = needs.bytes(count);
  if (given.workspace.size() < bytes) {
    return refuse(error, errc::short_buffer,
                  "workspace: it has {} bytes, but {} are needed for {} worker(s)",
                  given.workspace.size(), bytes, count);
  }
  take_context(given, needs, bytes, workers);
  return true;
}

// Tasks that are the cells of a grid, numbered with its last axis fastest.
template <std::size_t Axes>
struct task_grid {
  using cell = std::array<index_t, Axes>;
  cell extents;

  [[nodiscard]] index_t count() const {
    index_t cells = 1;
    for (const index_t extent : extents) cells *= extent;
    return cells;
  }
  [[nodiscard, gnu::noinline]] cell position(index_t task) const {
    cell at{};
    for (std::size_t i = Axes; i-- > 0 && task > 0; task /= extents[i]) at[i] = task % extents[i];
    return at;
  }
  // To the next task, without dividing.
  void advance(cell& at) const {
    for (std::size_t i = Axes; i-- > 0;) {
      if (++at[i] < extents[i]) return;
      at[i] = 0;
    }
  }
};

// Runs tasks [first, last) of a job, with the calling worker's scratch.
using task_range = void (*)(const void* job, index_t first, index_t last, std::byte* scratch);

// Waking a thread costs about this many nanoseconds of work.
inline constexpr index_t least_work_to_share = 4000;

// For a job in which each share repeats the set-up of the block where it starts. It makes the work
// seem so small that there are no more shares than blocks, or than workers.
inline checked with_few_shares(const worker_set& workers, index_t blocks, checked nanoseconds) {
  const index_t count = workers.executor.workers();
  return lesser(nanoseconds.value(),
                (checked(greater(count, blocks)) * least_work_to_share).value());
}

// Compiled for size: waking the workers takes much longer.
[[gnu::cold]] inline void share_tasks(const worker_set& workers, index_t tasks, index_t worthwhile,
                                      const void* job, task_range run) {
  constexpr index_t shares_per_worker = 4;  // Slack for pools that balance their load.
  const index_t count = workers.executor.workers();
  const struct division {
    const worker_set& workers;
    const void* job;
    task_range run;
    index_t tasks;
    index_t shares;

    [[nodiscard]] index_t start(index_t share) const {
      return (tasks / shares * share) + (tasks % shares * share / shares);
    }
  } divided{
      workers, job, run, tasks,
      worthwhile < count ? worthwhile : count * lesser(worthwhile / count, shares_per_worker)};
  const auto run_share = [](const void* state, index_t share, int worker) {
    const auto& all = *static_cast<const division*>(state);
    all.run(all.job, all.start(share), all.start(share + 1),
            all.workers.first_scratch + (worker * all.workers.scratch_bytes));
  };
  workers.executor.parallel_for(divided.shares, {run_share, &divided});
}

// Kernels cut their work into tasks without regard to the thread count, and each output belongs to
// one task; so the thread count cannot change a result. `nanoseconds` is a rough guess of the
// whole.
[[gnu::noinline]] inline void run_tasks(const worker_set& workers, index_t tasks,
                                        checked nanoseconds, const void* job, task_range run) {
  const index_t worthwhile = lesser(nanoseconds.value() / least_work_to_share, tasks);
  if (workers.executor.workers() == 1 || worthwhile < 2)
    return run(job, 0, tasks, workers.first_scratch);
  share_tasks(workers, tasks, worthwhile, job, run);
}

// For a job with a member `run(first, last, scratch)`.
template <class Job>
void run_tasks(const worker_set& workers, index_t tasks, checked nanoseconds, const Job& job) {
  run_tasks(workers, tasks, nanoseconds, &job,
            [](const void* erased, index_t first, index_t last, std::byte* scratch) {
              static_cast<const Job*>(erased)->run(first, last, scratch);
            });
}

}  // namespace OPKILN_FLAGS
}  // namespace opkiln::detail
