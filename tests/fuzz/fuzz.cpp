// Drives `plan` and `run` with arbitrary problems and strides. A plan may refuse; what it accepts,
// and is small enough to run, must stay in its memory and give the reference's result.
#include <fuzzer/FuzzedDataProvider.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <vector>

#include <ops/message.hpp>
#include <ops/relayout.hpp>

#include "support/conv_run.hpp"
#include "support/relayout_sample.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)

constexpr double most_elements = 40'000;

class input : public FuzzedDataProvider {
 public:
  using FuzzedDataProvider::FuzzedDataProvider;

  // Mostly small, sometimes at a limit, and sometimes anything.
  index_t number(index_t least = 1) {
    const auto byte = ConsumeIntegral<std::uint8_t>();
    if (byte < 250) return least + (byte < 170 ? byte % 4 : byte - 170);
    if (byte < 254)
      return choose(std::array<index_t, 7>{0, -1, 65535, 65536, 1L << 31, 1L << 58,
                                           std::numeric_limits<index_t>::max()});
    return ConsumeIntegral<index_t>();
  }
  float real() {
    const auto byte = ConsumeIntegral<std::uint8_t>();
    return byte < 250 ? static_cast<float>(byte + 1) / 64
                      : std::bit_cast<float>(ConsumeIntegral<std::uint32_t>());
  }
  template <class Range>
  typename Range::value_type choose(const Range& all) {
    return all.at(ConsumeIntegralInRange<std::size_t>(0, all.size() - 1));
  }
  ops::shape shape() { return {number(), number(), number(), number()}; }
  ops::size2 pair() { return {number(), number()}; }
  ops::quantizer quantizer() { return {real(), static_cast<std::int32_t>(number(0))}; }
  placement place() {
    const auto gap = [&] { return ConsumeBool() ? ConsumeIntegralInRange<index_t>(1, 9) : 0; };
    return {{gap(), gap(), gap(), gap()}, static_cast<guard>(ConsumeIntegralInRange(0, 2)), gap()};
  }
};

double count_of(const ops::shape& size) {
  return static_cast<double>(size.n + 1) * static_cast<double>(size.c) *
         static_cast<double>(size.h) * static_cast<double>(size.w);
}

// Small whole numbers keep float sums exact.
void fill(const test_tensor& tensor) {
  if (!tensor.view().dtype.is_float()) return tensor.randomize(1);
  std::minstd_rand random(static_cast<std::uint32_t>(tensor.bytes().size() + 1));
  tensor.fill([&](const ops::shape&) { return static_cast<double>((random() >> 8) % 5) - 2; });
}

conv_problem read_convolution(input& data) {
  conv_problem p{data.choose(all_families), data.choose(all_roles)};
  p.types = data.choose(conv_signatures(p.kind, p.pass));
  p.layout = data.choose(conv_layouts());
  p.input = data.shape();
  (p.kind == family::depthwise ? p.multiplier : p.outputs) = data.number();
  if (p.kind != family::depthwise) p.groups = data.number();
  if (p.kind != family::conv1x1) p.window = data.pair();
  if (p.kind == family::depthwise) p.dilation = data.pair();
  p.stride = data.pair();
  p.padding = {data.number(0), data.number(0), data.number(0), data.number(0)};
  p.flip = data.ConsumeBool();
  p.activation = {static_cast<ops::activation::kind>(data.number(0)), -data.real(), data.real()};
  p.quantization = {data.quantizer(),
                    data.quantizer(),
                    data.quantizer(),
                    data.quantizer(),
                    0,
                    static_cast<ops::rounding>(data.number(0))};
  if (p.types.dst.bits() == 32) p.quantization.dst = {};
  return p;
}

template <class Plan>
bool is_small(const Plan& plan, const conv_problem& problem) {
  return plan && count_of(problem.input) + count_of(problem.output()) < most_elements &&
         static_cast<double>(ops::filter_elements(problem.filter())) < most_elements &&
         problem.multiplications() < 1'000'000 && plan->workspace_bytes() < (64U << 20);
}

void fuzz_convolution(input& data, engine which) {
  const conv_problem problem = read_convolution(data);
  const subject on = subject_of(which);
  if (problem.pass == role::backward_filter ? !is_small(on.plan_filter_gradient(problem), problem)
                                            : !is_small(on.plan_conv(problem), problem)) {
    return;
  }
  conv_operands operands(problem,
                         static_cast<ops::filter_format>(data.ConsumeIntegralInRange(0, 7)),
                         [&] { return data.place(); });
  for (const test_tensor* each : {&operands.input, &operands.output, &operands.filter}) {
    if (each != &operands.result()) fill(*each);
  }
  if (data.ConsumeBool()) fill(operands.add_bias());
  if (data.ConsumeBool()) fill(operands.add_full_bias(data.place()));
  if (data.ConsumeBool()) fill(operands.add_residual(data.place()));
  const ops::status done = run_conv(on, operands, {.packed = data.ConsumeBool()});
  const test_tensor got = operands.take_result();
  require(done.code() == run_conv(subject_of(engine::reference), operands).code(),
          "only one backend refused");
  if (!done) return require(got.is_untouched(), "a refusal wrote to the output");
  // Dequantized sums can cancel, so they have no relative bound.
  if (problem.types.src.is_quantized() && problem.types.dst.is_float()) return;
  const bool is_nonlinear =
      problem.types.dst.is_float() && problem.activation.function > ops::activation::kind::clamp;
  require_close(got, operands.result(), is_nonlinear ? tolerance{1e-6, 0x1p-7} : tolerance{});
}

// Strides that run out of the tensor's memory are not tried, unless no memory could hold them.
bool may_try(const ops::any_view& view, const test_tensor& memory) {
  const ops::strides& step = view.strides;
  const index_t block = view.layout.block();
  const auto reach = [](index_t extent, index_t stride) {
    return static_cast<double>(extent - 1) * static_cast<double>(stride);
  };
  const double span = static_cast<double>(block) + reach(view.shape.n, step.batch) +
                      reach((view.shape.c + block - 1) / block, step.plane) +
                      reach(view.shape.h, step.row) + reach(view.shape.w, step.pixel);
  return span * view.dtype.bits() <= 8 * static_cast<double>(memory.bytes().size()) ||
         span > 0x1p62;
}

template <class Planner>
void fuzz_movement(input& data, engine which, const Planner& plan_for) {
  const auto plan = plan_for(which);
  if (!plan || count_of(plan->input_shape()) + count_of(plan->output_shape()) > most_elements)
    return;
  const ops::kernel_key& key = plan->key();
  const test_tensor src(key.types.src, key.layout.src, plan->input_shape(), data.place());
  const test_tensor got(key.types.dst, key.layout.dst, plan->output_shape(), data.place());
  const test_tensor expected(key.types.dst, key.layout.dst, plan->output_shape());
  src.randomize(1);
  ops::any_view from = src.view();
  if (data.ConsumeBool())
    from.strides = {data.number(), data.number(), data.number(), data.number()};
  if (!may_try(from, src)) return;
  if (!plan->run(from, got.view()))
    return require(got.is_untouched(), "a refusal wrote to the output");
  require(static_cast<bool>(plan_for(engine::reference)->run(from, expected.view())),
          "only the reference refused");
  require_same(got, expected);
  require(got.gaps_are_untouched(), "wrote beside the result");
}

void fuzz_relayout(input& data, engine which) {
  static constexpr auto kernels = relayout_sample<ops::reference>::contents();
  const ops::kernel_key key = data.choose(kernels).key;
  ops::relayout_problem problem{.input = data.shape(), .src = data.quantizer()};
  problem.dst = data.ConsumeBool() ? data.quantizer() : problem.src;
  std::vector<index_t> channels(data.ConsumeBool() ? data.ConsumeIntegralInRange<std::size_t>(1, 17)
                                                   : 0);
  for (index_t& each : channels) each = data.number(0);
  problem.channels = {channels};
  if (data.ConsumeBool()) problem.scale = data.real();
  if (data.ConsumeBool()) problem.offset = {data.real(), data.real(), data.real()};
  fuzz_movement(data, which, [&](engine on) {
    return plan_on<ops::relayout>(on, key.types, key.layout, problem);
  });
}

void fuzz_rotate(input& data, engine which) {
  const ops::signature types = data.choose(signatures_of<ops::rotate>);
  const ops::layout_pair order = data.choose(layouts_of<ops::rotate>);
  const ops::rotate_problem problem{data.shape(), static_cast<ops::rotation>(data.number(0))};
  fuzz_movement(data, which,
                [&](engine on) { return plan_on<ops::rotate>(on, types, order, problem); });
}

void fuzz_megdnn(input& data) {
  std::vector<index_t> axes(data.ConsumeIntegralInRange<std::size_t>(0, 8));
  for (index_t& each : axes) each = data.number();
  const ops::megdnn::relayout_param param{static_cast<ops::megdnn::relayout_mode>(data.number(0)),
                                          data.number(0), data.number(), data.number()};
  const ops::dtype type = data.choose(signatures_of<ops::relayout>).src;
  const auto made = ops::megdnn::deduce(param, ops::megdnn::physical_shape(axes), type);
  require(made || !ops::message(made).empty(), "an error has no text");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  input data(bytes, size);
  const engine which = data.choose(host_engines);
  if (!host_runs(which)) return -1;
  const int kind = data.ConsumeIntegralInRange(0, 9);
  if (kind == 0) fuzz_relayout(data, which);
  if (kind == 1) fuzz_rotate(data, which);
  if (kind == 2) fuzz_megdnn(data);
  if (kind > 2) fuzz_convolution(data, which);
  return 0;
}
