// A program with GPU kernels, on a machine whose GPUs are absent or hidden: it starts, runs its CPU
// kernels, and is told that there is no device.
#include <array>
#include <cstdint>
#include <iostream>
#include <string>

#include <ops/backend/cpu/rotate.hpp>
#include <ops/message.hpp>

#include "sample.hpp"

namespace {

namespace ops = opkiln;

bool says_no_device(const ops::status& outcome) {
  const std::string text = ops::message(outcome);
  std::cout << text << '\n';
  return outcome.code() == ops::errc::no_device && text.starts_with("no device");
}

template <class Kernel>
bool plan_says_no_device() {
  typename Kernel::problem problem{.input = {1, 4, 8, 8}};
  if constexpr (requires { problem.window; }) problem.window = 7;
  if constexpr (requires { problem.outputs; }) problem.outputs = 4;
  if constexpr (requires { problem.quantization; }) problem.quantization = {{1}, {1}, {1}};
  if constexpr (requires { problem.dst; }) problem.src = problem.dst = {1};
  return says_no_device(Kernel::plan(problem).error());
}

template <class... Kernels>
bool all_say_no_device(ops::mp_list<Kernels...> /*kernels*/) {
  return (plan_says_no_device<Kernels>() && ...);
}

// One kernel of each kind of plan, through its shim.
template <class Backend>
bool layers_say_no_device() {
  return says_no_device(ops::softmax<ops::f16, ops::nhwc, Backend>::plan({{1, 4, 1, 1}}).error()) &&
         says_no_device(ops::gather<ops::f32, Backend>::plan({{4, 2}, {3}}).error()) &&
         says_no_device(ops::preprocess<ops::qs8, ops::nhwc, Backend>::plan(
                            {.frame = 8, .output = 4, .dst = {1}})
                            .error());
}

bool cpu_still_runs() {
  const std::array<std::uint8_t, 2> row{1, 2};
  std::array<std::uint8_t, 2> turned{};
  return ops::run_rotate<ops::cpu_with<ops::isa::portable>>(
             ops::view<const ops::u8, ops::nhwc>(row.data(), {1, 1, 1, 2}),
             ops::view<ops::u8, ops::nhwc>(turned.data(), {1, 1, 1, 2}),
             {.rotation = ops::rotation::half}) &&
         turned == std::array<std::uint8_t, 2>{2, 1};
}

}  // namespace

int main() {
  bool passes = cpu_still_runs();
#ifdef OPKILN_WITH_CUDA
  passes = passes && all_say_no_device(sample::on_cuda::list{}) &&
           layers_say_no_device<ops::cuda>() && says_no_device(sample::rotate_directly_on_cuda());
#endif
#ifdef OPKILN_WITH_HIP
  passes = passes && all_say_no_device(sample::on_hip::list{}) &&
           layers_say_no_device<ops::hip>() && says_no_device(sample::rotate_directly_on_hip());
#endif
  return passes ? 0 : 1;
}
