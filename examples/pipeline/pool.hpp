// A program's own threads.
#pragma once

#include <atomic>
#include <barrier>
#include <thread>
#include <vector>

#include <ops/executor.hpp>

// An executor is anything with these two members.
class pool {
 public:
  explicit pool(int threads) : meeting_(threads) {
    for (int worker = 1; worker < threads; ++worker) {
      helpers_.emplace_back([this, worker] {
        for (meeting_.arrive_and_wait(); !closing_; meeting_.arrive_and_wait()) take_tasks(worker);
      });
    }
  }
  pool(const pool&) = delete;
  pool(pool&&) = delete;
  pool& operator=(const pool&) = delete;
  pool& operator=(pool&&) = delete;
  ~pool() {
    closing_ = true;
    meeting_.arrive_and_wait();
  }

  [[nodiscard]] int workers() const { return static_cast<int>(helpers_.size()) + 1; }

  void parallel_for(opkiln::index_t count, opkiln::task_ref work) {
    work_ = work;
    left_ = count;
    meeting_.arrive_and_wait();
    take_tasks(0);
  }

 private:
  void take_tasks(int worker) {
    for (opkiln::index_t task = --left_; task >= 0; task = --left_) work_(task, worker);
    meeting_.arrive_and_wait();
  }

  std::barrier<> meeting_;
  opkiln::task_ref work_{};
  std::atomic<opkiln::index_t> left_ = 0;
  bool closing_ = false;
  std::vector<std::jthread> helpers_;
};
