#include "support/conv_problem.hpp"

#include <array>
#include <cstddef>
#include <sstream>
#include <string>
#include <vector>

#include "support/test_tensor.hpp"

namespace testing {
namespace {

template <template <class, class, class, class...> class... Operators>
std::vector<ops::signature> signatures_at(role pass) {
  const std::array all{std::vector<ops::signature>(signatures_of<Operators>.begin(),
                                                   signatures_of<Operators>.end())...};
  return all.at(static_cast<std::size_t>(pass));
}

std::ostream& operator<<(std::ostream& text, const ops::size2& size) {
  return text << size.h << 'x' << size.w;
}

std::ostream& operator<<(std::ostream& text, const ops::quantizer& codes) {
  return text << '{' << codes.scale << ", " << codes.zero_point << '}';
}

}  // namespace

ops::shape conv_problem::output() const {
  if (kind == family::conv_transpose) {
    return {input.n, outputs,
            ((input.h - 1) * stride.h) + ((window.h - 1) * dilation.h) + 1 - padding.top -
                padding.bottom + output_padding.h,
            ((input.w - 1) * stride.w) + ((window.w - 1) * dilation.w) + 1 - padding.left -
                padding.right + output_padding.w};
  }
  const auto length = [](index_t padded, index_t taps, index_t apart, index_t step) {
    return ((padded - ((taps - 1) * apart) - 1) / step) + 1;
  };
  return {input.n, kind == family::depthwise ? input.c * multiplier : outputs,
          length(input.h + padding.top + padding.bottom, window.h, dilation.h, stride.h),
          length(input.w + padding.left + padding.right, window.w, dilation.w, stride.w)};
}

ops::filter_shape conv_problem::filter() const {
  const ops::shape out = output();
  return {out.c, kind == family::depthwise ? 1 : input.c / groups, window.h, window.w,
          kind == family::local ? ops::size2{out.h, out.w} : 1};
}

index_t conv_problem::sum_length() const {
  const ops::shape out = output();
  if (pass == role::backward_filter) return kind == family::local ? out.n : out.n * out.h * out.w;
  const index_t group_outputs = kind == family::depthwise ? multiplier : outputs / groups;
  return (pass == role::forward ? filter().inputs : group_outputs) * window.h * window.w;
}

index_t conv_problem::multiplications() const {
  const ops::shape out = output();
  return out.n * out.c * out.h * out.w * filter().inputs * window.h * window.w;
}

ops::dtype conv_problem::input_type() const {
  return pass == role::backward_data ? types.dst : types.src;
}

ops::dtype conv_problem::filter_type() const {
  return pass == role::backward_filter ? types.dst : types.weights;
}

ops::dtype conv_problem::output_type() const {
  if (pass == role::forward) return types.dst;
  return pass == role::backward_data ? types.src : types.weights;
}

ops::dtype conv_problem::bias_type() const {
  return types.dst.is_quantized() ? ops::qs32{} : types.dst;
}

ops::depthwise_problem conv_problem::as_depthwise() const {
  return {input, window, stride, padding, dilation, multiplier, flip, activation, quantization};
}

ops::conv1x1_problem conv_problem::as_conv1x1() const {
  return {input, outputs, groups, stride, padding, activation, quantization};
}

ops::local_problem conv_problem::as_local() const {
  return {input, outputs, groups, window, stride, padding, flip, activation};
}

std::string conv_problem::describe() const {
  constexpr std::array activations{"identity", "clamp", "hard_swish",
                                   "sigmoid",  "silu",  "hard_sigmoid"};
  std::ostringstream text;
  text << name_of(kind, pass) << ' ' << name_of(types) << ' '
       << (input_layout ? input_layout->name() + std::string(" to ") : "") << layout.name()
       << " input " << to_string(input);
  if (kind == family::depthwise) {
    text << " multiplier " << multiplier;
  } else {
    text << " outputs " << outputs << " groups " << groups;
  }
  text << " window " << window << (flip ? " flipped" : "") << " dilation " << dilation << " stride "
       << stride << " padding "
       << to_string({padding.top, padding.left, padding.bottom, padding.right}) << ' '
       << activations.at(static_cast<std::size_t>(activation.function));
  if (activation.function == ops::activation::kind::clamp) {
    text << " [" << activation.low << ", " << activation.high << ']';
  }
  if (kind == family::conv_transpose) text << " output_padding " << output_padding;
  if (types.src.is_quantized()) {
    text << (quantization.rounding == ops::rounding::megdnn   ? " megdnn"
             : quantization.rounding == ops::rounding::tflite ? " tflite"
                                                              : " nearest_even")
         << " src " << quantization.src << " filter " << quantization.filter << " dst "
         << quantization.dst << " residual " << quantization.residual;
  }
  return text.str();
}

std::string name_of(family kind, role pass) {
  constexpr std::array families{"depthwise", "conv1x1",         "local",
                                "conv2d",    "fully_connected", "conv_transpose"};
  constexpr std::array suffixes{"", "_backward_data", "_backward_filter"};
  return std::string(families.at(static_cast<std::size_t>(kind))) +
         suffixes.at(static_cast<std::size_t>(pass));
}

std::string name_of(const ops::signature& types) {
  return std::string(types.src.name()) + ',' + types.weights.name() + ',' + types.dst.name();
}

std::vector<ops::signature> conv_signatures(family kind, role pass) {
  if (kind == family::depthwise) {
    return signatures_at<ops::depthwise, ops::depthwise_backward_data,
                         ops::depthwise_backward_filter>(pass);
  }
  if (kind == family::conv1x1) {
    return signatures_at<ops::conv1x1, ops::conv1x1_backward_data, ops::conv1x1_backward_filter>(
        pass);
  }
  return signatures_at<ops::local, ops::local_backward_data, ops::local_backward_filter>(pass);
}

std::vector<ops::layout> conv_layouts() {
  std::vector<ops::layout> all;
  all.reserve(layouts_of<ops::depthwise>.size());
  for (const ops::layout_pair& each : layouts_of<ops::depthwise>) all.push_back(each.src);
  return all;
}

}  // namespace testing
