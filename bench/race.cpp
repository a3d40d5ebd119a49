#include "race.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {
namespace {

constexpr int repetitions = 7;
constexpr double microseconds_each = 4000;
// A peer that is this much slower than another in a first trial cannot be the best.
constexpr double hopeless = 2.5;

double trial(const std::function<void()>& run) {
  double best = HUGE_VAL;
  double spent = 0;
  for (int i = 0; i < 2 || (i < 20 && spent < 2000); ++i) {
    const auto start = std::chrono::steady_clock::now();
    run();
    const std::chrono::duration<double, std::micro> taken =
        std::chrono::steady_clock::now() - start;
    best = std::min(best, taken.count());
    spent += taken.count();
  }
  return best;
}

bool is_peer(const candidate& each) {
  return each.kind == side::peer || each.kind == side::nchw_peer;
}

void drop_wrong_peers(const operands& given, candidates& all) {
  for (candidate& each : all) {
    each.run();
    if (!each.result) continue;
    const accuracy found = each.reads_unsigned ? judge(given.made_unsigned(), each.result())
                                               : judge(given, each.result());
    if (found == accuracy::right) continue;
    if (!is_peer(each))
      throw std::runtime_error(given.work.id + ": opkiln's result in " + each.name + " is wrong");
    if (found == accuracy::inexact) {
      each.name += " (inexact)";
    } else {
      std::cerr << given.work.id << ": left out for a wrong result: " << each.name << '\n';
      each.run = nullptr;
    }
  }
  std::erase_if(all, [](const candidate& each) { return !each.run; });
}

const candidate* fastest(const candidates& all, bool (*counts)(const candidate&)) {
  const candidate* best = nullptr;
  for (const candidate& each : all) {
    if (counts(each) && (best == nullptr || each.microseconds < best->microseconds)) best = &each;
  }
  return best;
}

bool is_nchw_peer(const candidate& each) { return each.kind == side::nchw_peer; }
bool is_copy(const candidate& each) { return each.kind == side::copy; }

void drop_hopeless_peers(candidates& all) {
  for (candidate& each : all) each.microseconds = trial(each.run);
  const auto limit = [&](bool (*counts)(const candidate&)) {
    const candidate* const best = fastest(all, counts);
    return best == nullptr ? 0 : hopeless * best->microseconds;
  };
  const double any_limit = limit(is_peer);
  const double nchw_limit = limit(is_nchw_peer);
  std::erase_if(all, [&](const candidate& each) {
    return is_peer(each) && each.microseconds > (is_nchw_peer(each) ? nchw_limit : any_limit);
  });
}

// Keeps each candidate's median. A benchmark's name is its candidate's number.
class median_keeper : public benchmark::BenchmarkReporter {
 public:
  explicit median_keeper(candidates& all) : all_(all) {}

  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.aggregate_name != "median") continue;
      all_.at(std::stoul(run.run_name.function_name)).microseconds = run.GetAdjustedRealTime();
    }
  }

 private:
  candidates& all_;
};

void time_interleaved(candidates& all) {
  for (std::size_t i = 0; i < all.size(); ++i) {
    const candidate& each = all[i];
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns it
    benchmark::RegisterBenchmark(std::to_string(i).c_str(),
                                 [&each](benchmark::State& state) {
                                   each.run();  // Another candidate has had the caches.
                                   while (state.KeepRunning()) each.run();
                                 })
        ->Iterations(static_cast<benchmark::IterationCount>(
            std::ceil(microseconds_each / each.microseconds)))
        ->Repetitions(repetitions)
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
  }
  median_keeper keeper(all);
  benchmark::RunSpecifiedBenchmarks(&keeper);
  benchmark::ClearRegisteredBenchmarks();
}

candidates enter(const operands& given, const conditions& held) {
  candidates all;
  const operation op = given.work.op;
  add_ours(given, held, all);
  add_copy(given, held, all);
  if (op < operation::local) add_onednn_convolutions(given, all);
  if (op == operation::local) add_onednn_local(given, all);
  if (op == operation::relayout) add_onednn_reorder(given, all);
  if (op > operation::local) add_opencv(given, all);
  return all;
}

}  // namespace

double outcome::best() const {
  return std::ranges::min_element(ours, {}, [](const auto& entry) { return entry.second; })->second;
}

racetrack::racetrack(const conditions& held)
    : held_(held),
      float_peak_(peak_multiplications_per_microsecond(held, false)),
      integer_peak_(peak_multiplications_per_microsecond(held, true)) {
  static std::string program = "bench";
  static std::string interleaving = "--benchmark_enable_random_interleaving=true";
  std::array arguments{program.data(), interleaving.data()};
  int count = arguments.size();
  benchmark::Initialize(&count, arguments.data());
}

outcome racetrack::race(const workload& w) const {
  const operands given(w);
  candidates all = enter(given, held_);
  drop_wrong_peers(given, all);
  drop_hopeless_peers(all);
  time_interleaved(all);

  outcome found{w,
                {},
                {},
                {},
                {},
                {},
                w.multiplications() / (w.is_quantized() ? integer_peak_ : float_peak_)};
  for (const candidate& each : all) {
    if (each.kind == side::ours) {
      found.ours[each.name] = each.microseconds;
      found.plan_time = std::max(found.plan_time, trial(each.plan));
      found.workspace_bytes = std::max(found.workspace_bytes, each.workspace_bytes);
    }
    if (each.kind == side::ours_fixed) found.fixed = each.microseconds;
  }
  found.roofline = std::max(found.roofline, fastest(all, is_copy)->microseconds);
  if (const candidate* const best = fastest(all, is_peer)) {
    found.peer = best->name;
    found.peer_time = best->microseconds;
  }
  if (const candidate* const best = fastest(all, is_nchw_peer))
    found.nchw_peer_time = best->microseconds;
  return found;
}

}  // namespace bench
