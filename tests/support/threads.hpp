// An executor for tests: real threads that take the tasks in an unusual order.
#pragma once

#include <cstddef>
#include <thread>
#include <vector>

#include <ops/executor.hpp>

namespace testing {

class racing_executor {
 public:
  explicit racing_executor(int threads) : threads_(threads) {}

  [[nodiscard]] int workers() const { return threads_; }
  // Small problems never reach an executor, so a test of threading should check this.
  [[nodiscard]] int times_used() const { return times_used_; }

  void parallel_for(opkiln::index_t count, opkiln::task_ref work) {
    ++times_used_;
    // Last task first, and handed out in turn, so that every worker gets some even on one core.
    std::vector<std::thread> running;
    running.reserve(static_cast<std::size_t>(threads_));
    for (int worker = 0; worker < threads_; ++worker) {
      running.emplace_back([=, this] {
        for (opkiln::index_t task = count - 1 - worker; task >= 0; task -= threads_)
          work(task, worker);
      });
    }
    for (std::thread& each : running) each.join();
  }

 private:
  int threads_;
  int times_used_ = 0;
};

}  // namespace testing
