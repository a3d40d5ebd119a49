#include "workload.hpp"

#include <libfccp/csv.h>

#include <algorithm>
#include <array>
#include <boost/mp11/algorithm.hpp>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string_view>

namespace bench {
namespace {

constexpr std::array<std::string_view, 7> operation_names{"depthwise",
                                                          "depthwise_backward_data",
                                                          "depthwise_backward_filter",
                                                          "conv1x1",
                                                          "local",
                                                          "rotate",
                                                          "relayout"};

void require(bool holds, const std::string& fault) {
  if (!holds) throw std::runtime_error(fault);
}

operation operation_named(const std::string& name) {
  const auto* const found = std::ranges::find(operation_names, name);
  require(found != operation_names.end(), "the op \"" + name + "\" is unknown");
  return static_cast<operation>(found - operation_names.begin());
}

ops::layout layout_named(const std::string& name) {
  std::optional<ops::layout> found;
  boost::mp11::mp_for_each<ops::all_layouts>([&](ops::layout each) {
    if (name == each.name()) found = each;
  });
  if (!found) throw std::runtime_error("the layout \"" + name + "\" is unknown");
  return *found;
}

void check_sizes(const workload& w) {
  constexpr index_t longest = 1 << 20;
  constexpr double most_elements = 1 << 30;
  const ops::shape& in = w.input;
  for (const index_t size :
       {in.n, in.c, in.h, in.w, w.outputs, w.window, w.stride, w.dilation, w.pad + 1}) {
    require(size >= 1 && size <= longest, "sizes must be in [1, 2^20], and the padding may be 0");
  }
  require(std::min(in.h, in.w) + (2 * w.pad) > (w.window - 1) * w.dilation,
          "the window is larger than the padded image");
  require(!w.is_depthwise() || w.outputs % in.c == 0, "c_out must be a multiple of c_in");
  require(w.op != operation::conv1x1 || w.window == 1, "conv1x1 has a kernel of 1");
  require(w.op != operation::local || w.dilation == 1, "local has a dilation of 1");
  require(w.op != operation::rotate || w.layout == ops::nhwc{}, "rotation is timed in nhwc");
  const auto product = [](auto... factors) { return (1.0 * ... * static_cast<double>(factors)); };
  const ops::shape out = w.output();
  const ops::filter_shape f = w.filter();
  require(std::max({product(in.n, in.c, in.h, in.w), product(out.n, out.c, out.h, out.w),
                    w.is_convolution()
                        ? product(f.outputs, f.inputs, f.h, f.w, f.positions.h, f.positions.w)
                        : 0}) <= most_elements,
          "a tensor may have at most 2^30 elements");
}

void check_dtype(const workload& w) {
  const bool has_integers = w.op != operation::local &&
                            w.op != operation::depthwise_backward_data &&
                            w.op != operation::depthwise_backward_filter;
  require(w.dtype == "f32" || w.dtype == "f16" || w.dtype == "bf16" ||
              (w.dtype == "i8" && has_integers) || (w.dtype == "u8" && !w.is_convolution()),
          "the dtype \"" + w.dtype + "\" cannot be timed with this op");
}

void add_variants(workload row, const std::string& dtypes, std::vector<workload>& all) {
  std::istringstream names(dtypes);
  require(!dtypes.empty(), "there is no dtype");
  while (std::getline(names, row.dtype, '|')) {
    check_dtype(row);
    all.push_back(row);
    if (row.op != operation::relayout) continue;
    all.push_back(row);
    all.back().to_nchw = true;
  }
}

// The taps along one axis, over all its outputs, that read the image.
double taps_inside(const workload& w, index_t inputs, index_t outputs) {
  index_t count = 0;
  for (index_t tap = 0; tap < w.window; ++tap) {
    for (index_t o = 0; o < outputs; ++o) {
      const index_t i = (o * w.stride) - w.pad + (tap * w.dilation);
      count += i >= 0 && i < inputs ? 1 : 0;
    }
  }
  return static_cast<double>(count);
}

}  // namespace

index_t workload::element_bytes() const {
  return dtype == "f32" ? 4 : dtype.ends_with("16") ? 2 : 1;
}

ops::shape workload::output() const {
  if (op == operation::rotate) return {input.n, input.c, input.w, input.h};
  if (op == operation::relayout) return input;
  const auto length = [&](index_t inputs) {
    return ((inputs + (2 * pad) - ((window - 1) * dilation) - 1) / stride) + 1;
  };
  return {input.n, outputs, length(input.h), length(input.w)};
}

ops::filter_shape workload::filter() const {
  return {outputs, is_depthwise() ? 1 : input.c, window, window,
          op == operation::local ? ops::size2{output().h, output().w} : 1};
}

double workload::multiplications() const {
  if (!is_convolution()) return 0;
  return static_cast<double>(input.n * outputs * filter().inputs) *
         taps_inside(*this, input.h, output().h) * taps_inside(*this, input.w, output().w);
}

std::string workload::family() const {
  std::string name(operation_names.at(static_cast<std::size_t>(op)));
  if (suite == "awkward" || suite == "growth") return name + ", " + suite + ", " + dtype;
  if (op == operation::depthwise) {
    name += window <= 3      ? " 3x3"
            : is_quantized() ? " 5x5 and up"
            : window <= 7    ? " 5x5 and 7x7"
                             : " 9x9 and up";
  }
  if (op == operation::local) name += input.n == 1 ? ", batch 1" : ", larger batches";
  if (op == operation::rotate && dtype == "u8") name += ", " + std::to_string(input.c) + " ch";
  return name + ", " + dtype;
}

std::string workload::direction() const {
  return op != operation::relayout ? "" : to_nchw ? "to_nchw" : "from_nchw";
}

std::vector<workload> read_workloads(const std::string& path) {
  io::CSVReader<14, io::trim_chars<' ', '\t'>, io::double_quote_escape<',', '"'>,
                io::throw_on_overflow, io::empty_line_comment>
      list(path);
  list.read_header(io::ignore_extra_column, "id", "op", "suite", "n", "c_in", "h", "w", "c_out",
                   "kernel", "stride", "pad", "dilation", "layout", "dtypes");
  std::vector<workload> all;
  workload row;
  std::string op;
  std::string layout;
  std::string dtypes;
  while (list.read_row(row.id, op, row.suite, row.input.n, row.input.c, row.input.h, row.input.w,
                       row.outputs, row.window, row.stride, row.pad, row.dilation, layout,
                       dtypes)) {
    if (row.suite == "gpu") continue;
    try {
      row.op = operation_named(op);
      if (!row.is_convolution()) {
        row.layout = layout_named(layout);
        row.window = row.stride = row.dilation = 1;
      }
      check_sizes(row);
      add_variants(row, dtypes, all);
    } catch (const std::runtime_error& fault) {
      throw std::runtime_error(path + ", line " + std::to_string(list.get_file_line()) + ": " +
                               fault.what());
    }
  }
  return all;
}

}  // namespace bench
