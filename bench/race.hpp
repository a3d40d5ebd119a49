// Timing all candidates of one workload against each other.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "candidate.hpp"

namespace bench {

// Times are in microseconds.
struct outcome {
  workload work;
  std::map<std::string, double> ours;  // By layout.
  std::optional<double> fixed;         // In NCHW16c.
  std::string peer;
  std::optional<double> peer_time;
  std::optional<double> nchw_peer_time;
  double roofline = 0;
  double plan_time = 0;  // These two are the most of any layout.
  std::size_t workspace_bytes = 0;

  [[nodiscard]] double best() const;
};

class racetrack {
 public:
  explicit racetrack(const conditions& held);

  // Throws if one of opkiln's results is wrong.
  [[nodiscard]] outcome race(const workload& w) const;

  [[nodiscard]] double float_peak() const { return float_peak_; }
  [[nodiscard]] double integer_peak() const { return integer_peak_; }

 private:
  conditions held_;
  double float_peak_;
  double integer_peak_;
};

}  // namespace bench
