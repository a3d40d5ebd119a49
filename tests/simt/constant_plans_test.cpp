// Constant plans, epilogues and layouts of a user's on the executor, against the reference.
#include <algorithm>
#include <boost/mp11/algorithm.hpp>
#include <cstddef>
#include <span>
#include <vector>

#include <ops/backend/reference.hpp>
#include <ops/constant_plan.hpp>
#include <ops/epilogue.hpp>

#include "layers/own_layouts.hpp"
#include "simt/platform.hpp"
#include "support/check.hpp"

namespace simt_constant_plans {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

// Its results are exact, as the sums are.
using squared = epilogue<fn::mul<arg<0>, fn::sub<arg<0>, number<0.5F>>>>;

template <class Element>
std::vector<Element> halves(std::size_t count, std::size_t seed) {
  std::vector<Element> all(count);
  for (std::size_t i = 0; i < count; ++i)
    all[i] = static_cast<Element>((static_cast<float>((i * i / 3 + seed) % 3) / 2) - 0.5F);
  return all;
}

template <class Kernel, const auto& Problem, std::size_t Stages>
auto results_of(int launches = 0) {
  using plan = constant_plan<Kernel, Problem, with_residual>;
  using element = storage_t<typename Kernel::config::dst>;
  constexpr std::size_t enough = 20000;
  const auto given = halves<element>(enough, 0);
  const auto filter = halves<element>(enough, 1);
  std::vector<element> results(enough);
  std::vector<std::byte> storage(plan::packed_bytes());
  std::vector<std::byte> workspace(plan::workspace_bytes());
  simt::stream stream;
  const typename plan::plain_weights each{filter.data(), given.data()};
  const auto packed = [&] {
    if constexpr (Stages == 1) {
      return plan::pack(each, storage, &stream);
    } else {
      return plan::pack({each, each}, storage, &stream);
    }
  }();
  REQUIRE(packed);
  stream.launches = 0;
  const context resources{.workspace = workspace, .stream = &stream};
  CHECK(plan::run(given.data(), {}, given.data(), results.data(), resources).code() ==
        errc::wrong_weights);
  REQUIRE(plan::run(given.data(), *packed, given.data(), results.data(), resources));
  stream.wait();
  CHECK(stream.launches == launches);
  return std::vector<float>(results.begin(), results.end());
}

template <template <class, class, class, class...> class Operator, class Dtype, const auto& Problem,
          std::size_t Stages = 1, class Layout = nhwc>
void check(int launches = 1) {
  const auto got =
      results_of<Operator<Dtype, Layout, simt::backend, squared>, Problem, Stages>(launches);
  CHECK(got == results_of<Operator<Dtype, Layout, reference, squared>, Problem, Stages>());
  CHECK(std::ranges::max(got) > 0);
}

constexpr shape image{1, 16, 7, 6};
constexpr conv1x1_problem wide{.input = image, .outputs = 40};
constexpr conv2d_problem streamed{.input = image, .outputs = 5, .window = 3, .padding = 1};
constexpr conv_transpose_problem doubled{.input = image, .outputs = 4, .window = 2, .stride = 2};
constexpr depthwise_problem columns{.input = image, .window = 3, .padding = 1};
constexpr local_problem positions{.input = {1, 2, 4, 4}, .outputs = 3, .window = 3};
constexpr separable_problem together{.input = image, .outputs = 8, .window = 3, .padding = 1};
constexpr separable_problem apart{.input = image, .outputs = 8, .window = {7, 4}};

TEST_CASE("constant plans apply an epilogue, in the launches that their problems need") {
  check<conv1x1, f16, wide>();
  check<conv2d, f32, streamed>();
  check<conv_transpose, f32, doubled>(4);
  check<depthwise, f16, columns>();
  check<local, f32, positions>();
  check<separable, f32, together, 2>();
  check<separable, f32, apart, 2>(2);
}

template <template <class, class, class, class...> class Operator, class Layouts,
          const auto& Problem>
void check_weightless() {
  const auto given = halves<float>(4000, 0);
  std::vector<float> got(given.size());
  std::vector<float> wanted(given.size());
  simt::stream stream;
  REQUIRE(constant_plan<Operator<f32, Layouts, simt::backend>, Problem>::run(
      given.data(), got.data(), {.stream = &stream}));
  stream.wait();
  REQUIRE(
      constant_plan<Operator<f32, Layouts, reference>, Problem>::run(given.data(), wanted.data()));
  CHECK(got == wanted);
}

constexpr shape batch{2, 18, 7, 6};
constexpr relayout_problem moved{.input = batch};
constexpr rotate_problem turned{.input = batch};
constexpr pool_problem pooled{.input = batch, .window = 3, .stride = 2};
constexpr activate_problem clamped{.input = batch, .activation = relu{}};

TEST_CASE("the kernels take a user's layouts") {
  using own_types::hwcn, own_types::ncwh16, own_types::nhcw, own_types::nhwc4, own_types::nwhc;
  boost::mp11::mp_for_each<mp_list<nhcw, nwhc, ncwh16, nhwc4>>([]<class Layout>(Layout /*tag*/) {
    check<conv1x1, f16, wide, 1, Layout>();
    check<depthwise, f16, columns, 1, Layout>();
  });
  check<conv2d, f32, streamed, 1, ncwh16>();
  check<separable, f32, together, 2, nwhc>();
  boost::mp11::mp_for_each<mp_list<nhcw, nwhc, ncwh16, nhwc4, hwcn>>(
      []<class Layout>(Layout /*tag*/) {
        check_weightless<relayout, from_to<Layout, nhwc>, moved>();
        check_weightless<relayout, from_to<nchw, Layout>, moved>();
        check_weightless<ops::rotate, Layout, turned>();
        check_weightless<max_pool, Layout, pooled>();
        check_weightless<activate, Layout, clamped>();
      });
}

TEST_CASE("the one-call forms of layers and arrays take a stream") {
  using row = view<f32, nchw, memory::device>;
  std::vector<float> values{1, 5, 3, 2};
  std::vector<float> largest(2);
  std::vector<float> many(20000, 0.5F);
  float total = 0;
  simt::stream stream;
  REQUIRE(run_max_pool<simt::backend>(row(values.data(), {1, 1, 1, 4}),
                                      row(largest.data(), {1, 1, 1, 2}),
                                      {.window = {1, 2}, .stride = 2}, &stream));
  REQUIRE(ops::reduce<reduction::sum, arg<0>, f32, simt::backend>::run({{20000}, {0}}, many.data(),
                                                                       &total, &stream));
  stream.wait();
  CHECK(largest == std::vector<float>{5, 3});
  CHECK(total == 10000);
  CHECK(stream.allocations == 1);
}

}  // namespace
}  // namespace simt_constant_plans
