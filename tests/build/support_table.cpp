// Prints the support trait as docs/support.md, or with --json as the generator's support.json.
// Given either file, it checks it instead.
#include <algorithm>
#include <fstream>
#include <iostream>
#include <iterator>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include <ops/bias.hpp>
#include <ops/conv1x1.hpp>
#include <ops/conv2d.hpp>
#include <ops/conv_transpose.hpp>
#include <ops/depthwise.hpp>
#include <ops/elementwise.hpp>
#include <ops/fully_connected.hpp>
#include <ops/fused.hpp>
#include <ops/local.hpp>
#include <ops/pool.hpp>
#include <ops/relayout.hpp>
#include <ops/rotate.hpp>
#include <ops/softmax.hpp>

#include "support/engine.hpp"

namespace {

constexpr const char* opening = R"(# What is supported

<!-- Generated from the support trait: build/test/tests/support-table > docs/support.md -->

Each signature goes with each layout, on the reference and on every instruction set of the CPU.
`ops::supports<Operator, Types, Layout, Backend>` says the same in code. A bare dtype stands for the
first signature that reads it. Signatures are written `input, weights → output`; a filter gradient's
second input is the output's gradient.

| Operator | Signatures | Layouts | GPUs |
|---|---|---|---|
)";

constexpr const char* closing = R"(
`preprocess` takes [a camera's frame](camera.md), and gives f32, f16, bf16, u8, qs8 or qa8 in any layout. It runs on every backend.

## Operators on arrays

These have no layout, and run on every backend. "Any" is f32, f16, bf16, i8, u8, i16, i32, i64 or
boolean.

| Operator | Signatures |
|---|---|
| `map` | 1 to 16 inputs of any dtypes → any |
| `copy` | any |
| `reduce` | any → any; an index is i64 or i32 |
| `gather` | a table of any dtype, and indices of i64, i32, i8 or u8 |
| `resize` | f32; f16; bf16; i8; u8 |
| `layer_normalization`, `group_normalization`, `instance_normalization` | f32; f16; bf16 |
| `batch_matmul` | f32; f16; bf16; i8, u8 or i16 → i32 |
| `attention` | f32; f16; bf16; each with or without a mask |

## Generic paths

On the CPU, the arithmetic of every combination is vector code. In these, data is moved element by
element or pixel by pixel ([the same for GPUs](gpu-design.md#the-kernels)):

| Operator | Case |
|---|---|
| all | NCHW with gaps between pixels, except in f32 depthwise; tensors with less than 16 bytes in a plane |
| conv1x1 | a stride along rows in NCHW |
| conv_transpose | a stride along rows, with an output in NCHW |
| depthwise_backward_data | a multiplier above 1; 8-bit NCHW with a stride |
| max_pool, average_pool | a stride along rows in NCHW |
| activate, add, multiply, softmax | fewer elements in a run than a vector holds, which take one vector each |
| relayout | runs of fewer than 32 4-bit codes |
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
constexpr bool runs_on_gpus = [] {
  using types = boost::mp11::mp_front<ops::supported_types<Operator>>;
  using layouts = boost::mp11::mp_front<ops::supported_layouts<Operator>>;
  return ops::supports<Operator, types, layouts, ops::cuda> &&
         ops::supports<Operator, types, layouts, ops::hip>;
}();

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
         joined(layouts, ", ") + (runs_on_gpus<Operator> ? " | yes |\n" : " | no |\n");
}

using json = nlohmann::ordered_json;

// Whether an operator's validation lets an activation pass.
template <class Operation>
bool takes(const ops::activation& f, const ops::signature& types,
           std::optional<ops::rounding> policy) {
  ops::status error;
  if constexpr (requires { Operation::role; }) {
    ops::detail::conv_spec spec;
    spec.key.types = types;
    spec.activation = f;
    spec.quantization = {.src = {1}, .dst = {1}, .rounding = policy};
    return ops::detail::check_activation(f, Operation::role, types.dst, error) &&
           (!policy || ops::detail::resolve_quantization(spec, error));
  } else {
    ops::detail::elementwise_spec spec;
    spec.key.types = types;
    return ops::detail::option_of<ops::relu, Operation> &&
           ops::detail::settle_activation(f, {}, spec, error);
  }
}

template <class Operation>
json activations_of(const ops::signature& types, std::optional<ops::rounding> policy = {}) {
  const std::pair<const char*, ops::activation> all[]{
      {"identity", ops::identity{}},        {"relu", ops::relu{}},       {"relu6", ops::relu6{}},
      {"hard_swish", ops::hard_swish{}},    {"sigmoid", ops::sigmoid{}}, {"silu", ops::silu{}},
      {"hard_sigmoid", ops::hard_sigmoid{}}};
  json names = json::array();
  for (const auto& [name, f] : all) {
    if (takes<Operation>(f, types, policy)) names.push_back(name);
  }
  return names;
}

// The header of an operator's family, which its backends' headers are named after too.
template <class Operation>
std::string header_of() {
  using spec = typename Operation::spec;
  const std::string name = Operation::name;
  return (std::is_same_v<spec, ops::detail::elementwise_spec> ? "elementwise"
          : std::is_same_v<spec, ops::detail::pool_spec>      ? "pool"
          : std::is_same_v<spec, ops::detail::fused_spec>
              ? "fused"
              : name.substr(0, name.find("_backward"))) +
         ".hpp";
}

template <class Operator>
json options_of() {
  json keys = json::array();
  const auto add = [&]<class Option>(const char* key, Option /*option*/) {
    if (ops::detail::option_of<Option, Operator>) keys.push_back(key);
  };
  add("window", ops::window<1>{});
  add("stride", ops::stride<1>{});
  add("dilation", ops::dilation<1>{});
  add("input_shape", ops::input_shape<1, 1, 1, 1>{});
  add("activation", ops::relu{});
  add("rounding", ops::rounded<ops::rounding::megdnn>{});
  add("rotation", ops::rotated<ops::rotation::half>{});
  add("winograd", ops::winograd<2>{});
  return keys;
}

template <template <class, class, class, class...> class Operator>
void add_entry(json& operators) {
  using operation = typename ops::detail::operator_of<Operator>::type;
  json signatures = json::array();
  for (const ops::signature& types : testing::signatures_of<Operator>) {
    json each{
        {"src", types.src.name()},
        {"weights", types.weights == ops::none{} ? json() : json(types.weights.name())},
        {"dst", types.dst.name()},
        {"is_usual", ops::detail::expand(types.src, typename operation::signatures{}) == types},
        {"activations", activations_of<operation>(types)},
        {"roundings", json::object()}};
    if constexpr (requires { operation::role; }) {
      for (const auto& [name, policy] : {std::pair{"nearest_even", ops::rounding::nearest_even},
                                         {"megdnn", ops::rounding::megdnn},
                                         {"tflite", ops::rounding::tflite}}) {
        if (types.dst.is_quantized())
          each["roundings"][name] = activations_of<operation>(types, policy);
      }
    }
    signatures.push_back(each);
  }
  std::vector<std::string> layouts;
  for (const ops::layout_pair& each : testing::layouts_of<Operator>)
    add_once(layouts, each.src.name());
  operators[operation::name] = {
      {"signatures", signatures},
      {"layouts", layouts},
      {"converts_layout", testing::layouts_of<Operator>.size() > layouts.size()},
      {"options", options_of<operation>()},
      {"header", header_of<operation>()}};
}

// An operator to a line, so that a change shows where it is.
std::string in_lines(const json& table) {
  std::vector<std::string> lines;
  for (const auto& [name, entry] : table["operators"].items())
    lines.push_back(json(name).dump() + ':' + entry.dump());
  return R"({"instruction_sets":)" + table["instruction_sets"].dump() + ",\n\"operators\":{\n" +
         joined(lines, ",\n") + "\n}}\n";
}

template <template <class, class, class, class...> class... Operators>
std::string page(bool as_json) {
  if (!as_json) return opening + (... + row<Operators>()) + closing;
  json table{{"instruction_sets", []<class... Isas>(ops::mp_list<Isas...>) {
                return json{Isas::name...};
              }(ops::all_instruction_sets{})}};
  (add_entry<Operators>(table["operators"]), ...);
  return in_lines(table);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string given = argc < 2 ? "" : argv[1];
  const std::string text =
      page<ops::depthwise, ops::depthwise_backward_data, ops::depthwise_backward_filter,
           ops::conv1x1, ops::conv1x1_backward_data, ops::conv1x1_backward_filter, ops::local,
           ops::local_backward_data, ops::local_backward_filter, ops::bias_backward, ops::relayout,
           ops::rotate, ops::conv2d, ops::conv_transpose, ops::fully_connected, ops::separable,
           ops::inverted_residual, ops::max_pool, ops::average_pool, ops::global_max_pool,
           ops::global_average_pool, ops::activate, ops::add, ops::multiply, ops::quantize,
           ops::dequantize, ops::softmax>(given.ends_with("json"));
  if (given.empty() || given == "--json") {
    std::cout << text;
    return 0;
  }
  std::ifstream file(given);
  if (std::string(std::istreambuf_iterator<char>(file), {}) == text) return 0;
  std::cerr << given << " is out of date; write this program's output to it\n";
  return 1;
} catch (const std::exception& fault) {
  std::cerr << fault.what() << '\n';
  return 1;
}
