// Packed weights serve many threads and image sizes at once, and offsets pass 32 bits.
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "support/check.hpp"
#include "support/conv_run.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)

void shares_packed_weights(engine which) {
  constexpr std::array<index_t, 8> widths{50, 100, 200, 50, 100, 200, 50, 100};
  for (const family kind : {family::depthwise, family::conv1x1}) {
    conv_problem problem{.kind = kind,
                         .types = {ops::qs8{}, ops::qs8{}, ops::qs8{}},
                         .layout = ops::nhwc{},
                         .outputs = 64,
                         .window = kind == family::depthwise ? 3 : 1,
                         .quantization = {{0.1F, 3}, {0.01F}, {0.7F, -5}}};
    std::vector<conv_operands> calls;
    std::vector<any_conv_plan> plans;
    std::vector<test_tensor> serial;
    for (const index_t width : widths) {
      problem.input = {1, 64, 50, width};
      conv_operands& operands = calls.emplace_back(problem);
      operands.input.randomize(static_cast<std::uint32_t>(calls.size()));
      operands.filter.randomize(1);
      require_success(run_conv(subject_of(which), operands));
      serial.push_back(operands.take_result());
      plans.push_back(*subject_of(which).plan_conv(problem));
    }
    std::vector<std::byte> storage(plans[0].packed_bytes());
    const auto weights =
        plans[0].pack({calls[0].filter.view().data, ops::qs8{}, problem.filter()}, storage);
    const std::vector<std::byte> before = storage;

    std::array<ops::status, widths.size()> outcomes{};
    std::vector<std::thread> threads;
    threads.reserve(widths.size());
    for (std::size_t i = 0; i < widths.size(); ++i) {
      threads.emplace_back([&, i] {
        // Threads with one width share their plan too.
        const any_conv_plan& plan = plans[i % 3];
        std::vector<std::byte> workspace(plan.workspace_bytes());
        outcomes.at(i) =
            plan.run(calls[i].input.view(), *weights, calls[i].output.view(), {workspace});
      });
    }
    for (std::thread& each : threads) each.join();
    for (std::size_t i = 0; i < widths.size(); ++i) {
      require_success(outcomes.at(i));
      require_same(calls[i].output, serial[i]);
    }
    CHECK(storage == before);
  }
}

void passes_two_to_the_31(engine which) {
  constexpr index_t side = 32800;
  constexpr ops::shape size{1, 2, side, side};
  const std::vector<std::int8_t> src(2 * side * side, 1);
  std::vector<std::int8_t> dst(src.size(), -1);
  const std::vector<std::int8_t> filter(18, 1);
  const auto plan = plan_on<ops::depthwise>(
      which, ops::qs8{}, ops::nchw{},
      {.input = size, .window = 3, .padding = 1, .quantization = {{1}, {1}, {1}}});
  std::vector<std::byte> workspace(plan->plain_workspace_bytes());
  require_success(plan->run({src.data(), ops::qs8{}, ops::nchw{}, size},
                            {filter.data(), ops::qs8{}, plan->filter_shape()}, {},
                            {dst.data(), ops::qs8{}, ops::nchw{}, size}, {workspace}));
  const auto taps = [](index_t i) { return i == 0 || i == side - 1 ? 2 : 3; };
  index_t wrong = 0;
  for (index_t row = 0; row < 2 * side; ++row) {
    for (index_t x = 0; x < side; ++x) {
      wrong +=
          dst[static_cast<std::size_t>((row * side) + x)] == taps(row % side) * taps(x) ? 0 : 1;
    }
  }
  CHECK(wrong == 0);
}

}  // namespace

TEST_ON_EACH_ENGINE("threads: they share packed weights", shares_packed_weights)

// It takes 4.3 GB, so it runs only with OPKILN_HUGE=1.
TEST_CASE("offsets pass 2^31" * doctest::skip(testing::setting("OPKILN_HUGE", "").empty())) {
  for (const engine which : host_engines) {
    if (which != engine::reference && host_runs(which)) passes_two_to_the_31(which);
  }
}
