// An executor on OpenMP's threads. Not part of <ops/ops.hpp> unless OpenMP is enabled.
#pragma once

#include <ops/executor.hpp>

#ifndef _OPENMP
#error "opkiln: <ops/openmp.hpp> needs OpenMP; compile and link with -fopenmp"
#endif

#include <omp.h>

namespace opkiln {

/// Runs tasks in an OpenMP parallel region.
class openmp_executor {
 public:
  /// As many threads as OpenMP would use.
  OPKILN_BY_FLAGS openmp_executor() = default;
  OPKILN_BY_FLAGS explicit openmp_executor(int threads) : threads_(threads) {}

  [[nodiscard]] int workers() const { return threads_; }

  OPKILN_BY_FLAGS void parallel_for(index_t count, task_ref work) const {
    // Static, so that consecutive layers give each thread the data already in its cache.
#pragma omp parallel for num_threads(threads_) schedule(static)
    for (index_t task = 0; task < count; ++task) work(task, omp_get_thread_num());
  }

 private:
  int threads_ = omp_get_max_threads();
};

}  // namespace opkiln
