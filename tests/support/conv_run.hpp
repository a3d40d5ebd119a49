// The tensors of a convolution, and running it on any subject with guarded, poisoned scratch.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include <ops/executor.hpp>

#include "support/conv_problem.hpp"
#include "support/subject.hpp"
#include "support/test_tensor.hpp"

namespace testing {

// A weight's place. The position counts only in the local layer.
struct tap {
  index_t o = 0;
  index_t i = 0;
  index_t y = 0;
  index_t x = 0;
  ops::size2 position = 0;
};

// Named as in the forward operator, whichever way the problem runs. All start out as poison.
struct conv_operands {
  explicit conv_operands(
      const conv_problem& wanted, ops::filter_format order = ops::filter_format::oihw,
      const std::function<placement()>& place = [] { return placement{}; });

  conv_problem problem;
  ops::filter_format format;
  test_tensor input;
  test_tensor output;
  test_tensor filter;  // One row, in `format`.
  std::vector<float> filter_scales;
  std::optional<test_tensor> bias;  // One row.
  std::optional<test_tensor> full_bias;
  std::optional<test_tensor> residual;

  const test_tensor& add_bias(const placement& where = {});
  const test_tensor& add_full_bias(const placement& where = {});
  const test_tensor& add_residual(const placement& where = {});

  // The padding of a blocked format stays poison.
  void fill_filter(const std::function<double(const tap&)>& value) const;
  void for_each_weight(const std::function<void(const tap&, const ops::shape&)>& visit) const;

  // The tensor that the operator writes.
  [[nodiscard]] const test_tensor& result() const;
  // Takes that tensor, and leaves a poisoned one in its place.
  test_tensor take_result(const placement& next = {});
};

struct run_options {
  bool packed = true;  // Else the plain filter goes to `run`.
  ops::executor_ref threads{};
  guard side = guard::end;  // Of the workspace and the packed weights.
  index_t shift = 0;
};

// Plans, packs and runs. Fails the test if a byte beside the scratch or the result is written.
ops::status run_conv(const subject& on, const conv_operands& operands,
                     const run_options& options = {});

}  // namespace testing
