// A kernel type with packed weights, run on the program's own thread pool.
#include <atomic>
#include <barrier>
#include <cstddef>
#include <iostream>
#include <thread>
#include <vector>

#include <ops/ops.hpp>

namespace ops = opkiln;

namespace {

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

  void parallel_for(ops::index_t count, ops::task_ref work) {
    work_ = work;
    left_ = count;
    meeting_.arrive_and_wait();
    take_tasks(0);
  }

 private:
  void take_tasks(int worker) {
    for (ops::index_t task = --left_; task >= 0; task = --left_) work_(task, worker);
    meeting_.arrive_and_wait();
  }

  std::barrier<> meeting_;
  ops::task_ref work_{};
  std::atomic<ops::index_t> left_ = 0;
  bool closing_ = false;
  std::vector<std::jthread> helpers_;
};

using expand = ops::conv1x1<ops::f32, ops::nhwc, ops::cpu, ops::relu6>;

}  // namespace

int main() {
  const auto plan = expand::plan({.input = {1, 32, 56, 56}, .outputs = 96});
  const std::vector<float> filter(96UL * 32, 0.125F);
  std::vector<std::byte> storage(plan->packed_bytes());
  const auto weights = plan->pack({filter.data(), plan->filter_shape()}, storage);

  pool threads(4);
  const std::vector<float> src(32UL * 56 * 56, 1);
  std::vector<float> dst(96UL * 56 * 56);
  std::vector<std::byte> workspace(plan->workspace_bytes(threads.workers()));
  // An earlier failure would show here too, as an empty plan or unpacked weights.
  const ops::status done = plan->run({src.data(), plan->input_shape()}, *weights,
                                     {dst.data(), plan->output_shape()}, {workspace, threads});
  std::cout << ops::message(done) << ": the last output is " << dst.back() << '\n';
  return done && dst == std::vector<float>(dst.size(), 4) ? 0 : 1;
}
