// Prints docs/support.md from the support trait. Given that file, it checks it instead.
#include <algorithm>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

#include <ops/bias.hpp>
#include <ops/conv1x1.hpp>
#include <ops/depthwise.hpp>
#include <ops/local.hpp>
#include <ops/relayout.hpp>
#include <ops/rotate.hpp>

#include "support/engine.hpp"

namespace {

constexpr const char* opening = R"(# What is supported

<!-- Generated from the support trait: build/test/tests/support-table > docs/support.md -->

Each signature goes with each layout, on every backend and instruction set.
`ops::supports<Operator, Types, Layout, Backend>` says the same in code. A bare dtype stands for the
first signature that reads it. Signatures are written `input, weights → output`; a filter gradient's
second input is the output's gradient.

| Operator | Signatures | Layouts |
|---|---|---|
)";

constexpr const char* closing = R"(
## Generic paths

On the CPU, the arithmetic of every combination is vector code. In these, data is moved element by
element or pixel by pixel ([the same for GPUs](gpus.md#the-kernels)):

| Operator | Case |
|---|---|
| all | NCHW with gaps between pixels, except in f32 depthwise; tensors with less than 16 bytes in a plane |
| conv1x1 | a stride along rows in NCHW |
| depthwise_backward_data | a multiplier above 1; 8-bit NCHW with a stride |
| relayout | NCHW to or from NHWC pixels of 5 to 7 or 9 to 15 elements that are shorter than 16 bytes; runs of fewer than 32 4-bit codes |
| rotate | pixels of other than 1, 2, 3, 4, 6 or 8 bytes, which move as one or two vectors each; gaps between pixels |
)";

void add_once(std::vector<std::string>& all, const std::string& item) {
  if (std::ranges::find(all, item) == all.end()) all.push_back(item);
}

std::string joined(const std::vector<std::string>& items, const char* between) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : between) + item;
  return text;
}

template <template <class, class, class, class...> class Operator>
std::string row() {
  std::vector<std::string> signatures;
  for (const auto& [src, weights, dst] : testing::signatures_of<Operator>) {
    const std::string second = weights == ops::none{} ? "" : std::string(", ") + weights.name();
    signatures.push_back(src == dst && (second.empty() || weights == src)
                             ? src.name()
                             : src.name() + second + " → " + dst.name());
  }
  std::vector<std::string> layouts;
  for (const ops::layout_pair& each : testing::layouts_of<Operator>)
    add_once(layouts, each.src.name());
  const bool converts = testing::layouts_of<Operator>.size() > layouts.size();
  return std::string("| `") + ops::detail::operator_of<Operator>::type::name + "` | " +
         joined(signatures, "; ") + " | " + (converts ? "from any to any of " : "") +
         joined(layouts, ", ") + " |\n";
}

template <template <class, class, class, class...> class... Operators>
std::string page() {
  return opening + (... + row<Operators>()) + closing;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string text =
      page<ops::depthwise, ops::depthwise_backward_data, ops::depthwise_backward_filter,
           ops::conv1x1, ops::conv1x1_backward_data, ops::conv1x1_backward_filter, ops::local,
           ops::local_backward_data, ops::local_backward_filter, ops::bias_backward, ops::relayout,
           ops::rotate>();
  if (argc < 2) {
    std::cout << text;
    return 0;
  }
  std::ifstream file(argv[1]);
  if (std::string(std::istreambuf_iterator<char>(file), {}) == text) return 0;
  std::cerr << argv[1] << " is out of date; write this program's output to it\n";
  return 1;
}
