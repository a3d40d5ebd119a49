// Reductions. A block's threads form teams, each of which makes one result: its members take the
// terms in turn, and then combine what they have, always in the same order.
#pragma once

#include <ops/backend/gpu/launch.hpp>
#include <ops/backend/gpu/long_sums.hpp>
#include <ops/backend/gpu/vector.hpp>

namespace opkiln::detail::OPKILN_GPU {

// The value of lane `own ^ mask`. The whole warp calls it.
template <class Value>
OPKILN_DEVICE Value shuffled(const Value& own, int mask) {
  auto words = same_bits_as<lanes<float, sizeof(Value) / 4>>(own);
  OPKILN_UNROLL
  for (float& each : words.each) each = shuffle_xor(each, mask);
  return same_bits_as<Value>(words);
}

class teams {
 public:
  static constexpr int threads = 256;

  // Neighbouring threads should read neighbouring elements. If those are terms of one result, they
  // are of one team. Otherwise teams grow only until there are threads enough to fill a GPU.
  teams(index_t results, index_t terms, bool terms_adjoin) : results_(results) {
    constexpr index_t enough_threads = 32768;
    constexpr index_t least_terms = 2;
    while (size_ < (terms_adjoin ? threads : threads / 2) && size_ * least_terms < terms &&
           (results < enough_threads / size_ || (terms_adjoin && size_ < 32))) {
      size_ *= 2;
    }
    apart_ = terms_adjoin ? 1 : threads / size_;
  }

  [[nodiscard]] OPKILN_DEVICE int size() const { return size_; }
  [[nodiscard]] OPKILN_DEVICE int member() const { return (thread_index() / apart_) & (size_ - 1); }
  // In the last block it may be past the results. Such a team still takes part in `combined`.
  [[nodiscard]] OPKILN_DEVICE index_t result(index_t task) const {
    const int within = apart_ == 1 ? thread_index() / size_ : thread_index() & (apart_ - 1);
    return (task * (threads / size_)) + within;
  }
  [[nodiscard]] OPKILN_DEVICE bool exists(index_t result) const { return result < results_; }

  // The whole block calls it, and each member gets its team's value. `join` is commutative.
  template <class Value, class Join>
  [[nodiscard]] OPKILN_DEVICE Value combined(Value own, const Join& join) const {
    const int end = apart_ * size_;
    int apart = apart_;
    OPKILN_ROLLED
    for (; apart < end && apart < 32; apart *= 2) own = join(own, shuffled(own, apart));
    if (apart == end) return own;
    auto* const all = shared_at<Value>(0);
    all[thread_index()] = own;
    barrier();
    const Value* const team = all + (thread_index() & ~(end - apart));
    own = team[0];
    OPKILN_ROLLED
    for (int i = apart; i < end; i += apart) own = join(own, team[i]);
    barrier();
    return own;
  }
  [[nodiscard]] OPKILN_DEVICE float sum(const running_sum& own) const {
    return combined(own.value(), [](float a, float b) { return a + b; });
  }

  // `Value` is the largest that the job combines.
  template <class Value, class Job>
  status start(const Job& job, stream_ref stream) const {
    return launch(job, divide_up(results_, threads / size_), stream, threads * sizeof(Value));
  }

 private:
  index_t results_;
  int size_ = 1;
  int apart_;  // From one member's thread to the next.
};

}  // namespace opkiln::detail::OPKILN_GPU
