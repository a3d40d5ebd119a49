// Starting jobs. A job is a struct of plain values, which travels as the kernel's parameter.
#pragma once

#include <ops/backend/gpu/vocabulary.hpp>
#include <ops/detail/core/integer.hpp>
#include <ops/detail/core/target.hpp>

namespace opkiln::detail::OPKILN_GPU {

// What every supported GPU gives a block without being asked.
inline constexpr index_t most_shared_bytes = 48 * 1024;
// HIP limits a grid's threads to 32 bits. More tasks take more launches.
inline constexpr index_t most_blocks = index_t{1} << 22;

// A schedule has a bit for each kernel that may be launched. A run-time plan needs all.
inline constexpr unsigned every_kernel = ~0U;
template <class Config>
inline constexpr unsigned kernels_of = schedule_or<Config>(every_kernel);

OPKILN_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
OPKILN_DEVICE void barrier() { __syncthreads(); }

template <class Element>
OPKILN_DEVICE Element* shared_at(int byte) {
  return reinterpret_cast<Element*>(shared_bytes() + byte);
}

// `Job::resident` blocks on one multiprocessor set the budget of registers. Left to itself, ptxas
// spills to fit one more.
template <class Job>
OPKILN_KERNEL(Job::threads, Job::resident)
void run_job(const OPKILN_KERNEL_ARGUMENT Job job, const index_t first_task) {
  job.run(first_task + blockIdx.x);
}

// Never launched. Each file has its own, which has code for the same GPUs as the file's kernels.
template <class = void>
static OPKILN_KERNEL(32, 1) void probe_kernel() {}

// One block of `Job::threads` calls `job.run(task)` for each task.
template <class Job>
status launch(const Job& job, index_t tasks, stream_ref stream, index_t shared = 0) {
  static_assert(sizeof(Job) <= 4000, "a kernel's parameters are limited to 4 KB");
  for (index_t first = 0; first < tasks; first += most_blocks) {
    const launch_shape shape{static_cast<unsigned>(lesser(tasks - first, most_blocks)),
                             Job::threads, static_cast<unsigned>(shared), stream};
    if (auto started = start_kernel(&run_job<Job>, shape, job, first); !started) return started;
  }
  return {};
}

template <class Job, int Threads, int Resident>
struct each_item {
  static constexpr int threads = Threads;
  static constexpr int resident = Resident;
  Job job;
  index_t items;

  OPKILN_DEVICE void run(index_t task) const {
    const index_t item = (task * threads) + thread_index();
    if (item < items) job.run(item);
  }
};

// One thread calls `job.run(item)` for each item. They share nothing.
template <int Threads = 256, int Resident = 4, class Job>
status launch_items(const Job& job, index_t items, stream_ref stream) {
  return launch(each_item<Job, Threads, Resident>{job, items}, divide_up(items, Threads), stream);
}

}  // namespace opkiln::detail::OPKILN_GPU
