// A forward convolution whose results are known.
#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <string>

#include "support/check.hpp"
#include "support/conv_run.hpp"

namespace testing {

struct worked_case {
  using by_index = std::function<double(const ops::shape&)>;

  conv_problem problem;
  by_index input = [](const ops::shape&) { return 1; };
  std::function<double(const tap&)> weight = [](const tap&) { return 1; };
  std::optional<double> bias{};
  std::optional<double> residual{};
  placement where{};
  std::optional<ops::layout> only_layout{};

  // Checks the output's shape and every element, in every layout.
  void gives(engine which, const ops::shape& size, const by_index& expected) const {
    for (const ops::layout order : conv_layouts()) {
      if (only_layout && order != *only_layout) continue;
      conv_problem wanted = problem;
      wanted.layout = order;
      INFO(wanted.describe());
      const test_tensor got = run(which, wanted);
      REQUIRE(got.shape() == size);
      std::string miss;
      for_each_index(size, [&](const ops::shape& at) {
        const double have = got.get(at);
        const double want = expected(at);
        if (!miss.empty() || have == want || (std::isnan(have) && std::isnan(want))) return;
        miss = "at " + to_string(at) + ": got " + std::to_string(have) + ", expected " +
               std::to_string(want);
      });
      CHECK_MESSAGE(miss.empty(), miss);
    }
  }
  void gives(engine which, double everywhere) const {
    gives(which, problem.output(), [&](const ops::shape&) { return everywhere; });
  }

 private:
  [[nodiscard]] test_tensor run(engine which, const conv_problem& wanted) const {
    conv_operands operands(wanted, ops::filter_format::oihw, [&] { return where; });
    operands.input.fill(input);
    operands.fill_filter(weight);
    if (bias) operands.add_bias().fill([value = *bias](const ops::shape&) { return value; });
    if (residual)
      operands.add_residual().fill([value = *residual](const ops::shape&) { return value; });
    require_success(run_conv(subject_of(which), operands));
    return operands.take_result();
  }
};

}  // namespace testing
