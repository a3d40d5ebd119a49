// Executors: how the caller lends threads to a kernel. The library never starts one.
#pragma once

#include <concepts>
#include <type_traits>

#include <ops/detail/base/flags.hpp>
#include <ops/shape.hpp>

namespace opkiln {

/// The work handed to `parallel_for`. Cheap to copy; valid until `parallel_for` returns.
struct task_ref {
  void (*function)(const void* state, index_t task, int worker);
  const void* state;

  OPKILN_BY_FLAGS void operator()(index_t task, int worker) const { function(state, task, worker); }
};

/// `parallel_for(count, work)` calls `work(task, worker)` once for each task in [0, count) and
/// returns when all are done. `worker` is in [0, workers()), and no two calls that overlap in time
/// share one: it selects a part of the workspace.
template <class Executor>
concept executor = requires(Executor& pool, index_t count, task_ref work) {
  { pool.workers() } -> std::convertible_to<int>;
  pool.parallel_for(count, work);
};

/// Runs everything on the calling thread.
struct serial_executor {
  [[nodiscard]] static int workers() { return 1; }
  OPKILN_BY_FLAGS static void parallel_for(index_t count, task_ref work) {
    for (index_t task = 0; task < count; ++task) work(task, 0);
  }
};

/// Refers to any executor, which must outlive it. The default one is serial.
class executor_ref {
 public:
  OPKILN_BY_FLAGS constexpr executor_ref() = default;

  template <executor Executor>
    requires(!std::is_same_v<std::remove_const_t<Executor>, executor_ref>)
  OPKILN_BY_FLAGS executor_ref(Executor& pool)
      : pool_(&pool), workers_(static_cast<int>(pool.workers())), run_(&run_on<Executor>) {}

  [[nodiscard]] constexpr int workers() const { return workers_; }
  OPKILN_BY_FLAGS void parallel_for(index_t count, task_ref work) const {
    if (run_ == nullptr) {
      serial_executor::parallel_for(count, work);
    } else {
      run_(pool_, count, work);
    }
  }

 private:
  template <class Executor>
  OPKILN_BY_FLAGS static void run_on(const void* pool, index_t count, task_ref work) {
    static_cast<Executor*>(const_cast<void*>(pool))->parallel_for(count, work);
  }

  const void* pool_ = nullptr;
  int workers_ = 1;
  void (*run_)(const void*, index_t, task_ref) = nullptr;
};

}  // namespace opkiln
