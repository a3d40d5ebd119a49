// Prints a hash of integer results for the reference and the instruction set ISA. The scales make
// many near ties, where a fused multiply and add would change a code.
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include <ops/ops.hpp>

namespace ops = opkiln;

#ifndef ISA
#define ISA portable
#endif

namespace {

constexpr ops::shape size{1, 20, 30, 31};
constexpr std::size_t count = 20UL * 30 * 31;

template <class Element>
std::vector<Element> small_numbers(std::size_t length, unsigned seed, int lowest) {
  std::minstd_rand random(seed);
  std::vector<Element> values(length);
  for (Element& value : values)
    value = static_cast<Element>(lowest + static_cast<int>((random() >> 8) % 21));
  return values;
}

struct hasher {
  std::uint64_t hash = 0;

  template <class Element>
  void add(const ops::status& done, const std::vector<Element>& results) {
    if (!done) throw std::runtime_error(ops::message(done));
    for (const Element each : results) hash = (hash * 1000003) + static_cast<std::uint8_t>(each);
  }
};

template <class Kernel>
void add_convolution(typename Kernel::problem problem, hasher& all) {
  using code = ops::storage_t<typename Kernel::config::src>;
  const auto src = small_numbers<code>(count, 1, 0);
  const auto residual = small_numbers<code>(count, 2, 0);
  const auto filter = small_numbers<std::int8_t>(400, 3, -10);
  std::vector<code> dst(count);
  for (const ops::rounding policy : {ops::rounding::nearest_even, ops::rounding::megdnn}) {
    for (const ops::activation& f :
         {ops::identity::value, ops::relu6::value, ops::hard_swish::value}) {
      problem.activation = f;
      problem.quantization = {{0.1F, 10}, {0.1F}, {0.1F, 60}, {0.03F, 5}, 0, policy};
      const auto plan = Kernel::plan(problem);
      std::vector<std::byte> workspace(plan->plain_workspace_bytes());
      all.add(plan->run({src.data(), size}, {filter.data(), plan->filter_shape()}, {},
                        {dst.data(), size}, {workspace}),
              dst);
      all.add(plan->run({src.data(), size}, {filter.data(), plan->filter_shape()}, {},
                        {.residual = {residual.data(), size}}, {dst.data(), size}, {workspace}),
              dst);
    }
  }
}

template <class Backend>
void print_hash() {
  using importer = ops::relayout<ops::from_to<ops::u8, ops::qs8>, ops::nhwc, Backend>;
  const auto plan = importer::plan({.input = size, .scale = 0.1F, .offset = -0.3F, .dst = {0.2F}});
  hasher all;
  std::vector<std::int8_t> codes(count);
  all.add(plan->run({small_numbers<std::uint8_t>(count, 4, 0).data(), size}, {codes.data(), size}),
          codes);
  add_convolution<ops::depthwise<ops::qs8, ops::nhwc, Backend, ops::window<3>, ops::stride<1>>>(
      {.input = size, .padding = 1}, all);
  add_convolution<ops::conv1x1<ops::types<ops::qa8, ops::qs8, ops::qa8>, ops::nhwc, Backend>>(
      {.input = size, .outputs = size.c}, all);
  std::cout << all.hash << ' ' << plan->instruction_set() << '\n';
}

}  // namespace

int main() try {
  print_hash<ops::reference>();
  print_hash<ops::cpu_with<ops::isa::ISA>>();
  return 0;
} catch (const std::exception& fault) {
  std::cerr << fault.what() << '\n';
  return 1;
}
