// oneDNN's convolutions, in every configuration that can be its fastest.
#include <array>
#include <string>
#include <unordered_map>
#include <utility>

#include "onednn.hpp"

namespace bench {
namespace {

using namespace onednn;  // NOLINT(google-build-using-namespace)
using arguments = std::unordered_map<int, dnnl::memory>;

constexpr int implementations_tried = 2;

struct configuration {
  const char* name;
  tag format;
  bool unsigned_input = false;
};

struct argument_roles {
  int written;
  int read;  // The activation that a data gradient or a forward pass reads.
};

class convolution_race {
 public:
  convolution_race(const operands& given, candidates& all)
      : given_(given), w_(given.work), all_(all) {}

  void add(const configuration& chosen) {
    const bool quantized = w_.is_quantized();
    // Halves race oneDNN's f32, which it has on every processor.
    const type element = quantized ? type::s8 : type::f32;
    const description src(dims_of(w_.input), chosen.unsigned_input ? type::u8 : element,
                          chosen.format);
    const description dst(dims_of(w_.output()), element, chosen.format);
    const description weights(
        w_.is_depthwise() ? dims{w_.input.c, w_.outputs / w_.input.c, 1, w_.window, w_.window}
                          : dims{w_.outputs, w_.input.c, 1, 1},
        element, tag::any);
    const dims stride{w_.stride, w_.stride};
    const dims gaps{w_.dilation - 1, w_.dilation - 1};
    const dims pad{w_.pad, w_.pad};
    constexpr auto direct = dnnl::algorithm::convolution_direct;
    dnnl::primitive_attr attributes;
    if (quantized) attributes.set_scales_mask(DNNL_ARG_WEIGHTS, w_.is_depthwise() ? 3 : 1);

    if (w_.op == operation::depthwise || w_.op == operation::conv1x1) {
      add_each<dnnl::convolution_forward>(
          chosen, {engine(), dnnl::prop_kind::forward_inference, direct, src, weights,
                   description({w_.outputs}, type::f32, tag::x), dst, stride, gaps, pad, pad,
                   attributes, true});
      return;
    }
    const dnnl::convolution_forward::primitive_desc hint(
        engine(), dnnl::prop_kind::forward_training, direct, src, weights, dst, stride, gaps, pad,
        pad, attributes, true);
    if (!hint) return;
    if (w_.op == operation::depthwise_backward_data) {
      add_each<dnnl::convolution_backward_data>(
          chosen,
          {engine(), direct, src, weights, dst, stride, gaps, pad, pad, hint, attributes, true});
    } else {
      add_each<dnnl::convolution_backward_weights>(
          chosen,
          {engine(), direct, src, weights, dst, stride, gaps, pad, pad, hint, attributes, true});
    }
  }

 private:
  template <class Primitive>
  void add_each(const configuration& chosen, typename Primitive::primitive_desc found) {
    for (int i = 0; found && i < implementations_tried; ++i) {
      const std::string implementation = found.impl_info_str();
      // The reference is thousands of times slower, and counts only where there is nothing else.
      if (implementation.starts_with("ref") && (i > 0 || chosen.format != tag::any)) return;
      add_primitive(Primitive(found), arguments_of(found), chosen,
                    std::string("oneDNN ") + chosen.name + ' ' + implementation);
      if (!found.next_impl()) return;
    }
  }

  [[nodiscard]] arguments arguments_of(const dnnl::primitive_desc& found) const {
    if (w_.op == operation::depthwise_backward_filter) {
      return {{DNNL_ARG_SRC, memory_of(found.src_desc(0), given_.input)},
              {DNNL_ARG_DIFF_DST, memory_of(found.diff_dst_desc(0), given_.output_gradient)},
              {DNNL_ARG_DIFF_WEIGHTS, {found.diff_weights_desc(0), engine()}}};
    }
    arguments made{{DNNL_ARG_WEIGHTS, memory_of(found.weights_desc(0), given_.filter)}};
    if (w_.op == operation::depthwise_backward_data) {
      made[DNNL_ARG_DIFF_DST] = memory_of(found.diff_dst_desc(0), given_.output_gradient);
      made[DNNL_ARG_DIFF_SRC] = {found.diff_src_desc(0), engine()};
      return made;
    }
    const description per_channel({w_.outputs}, type::f32, tag::x);
    std::vector<float> bias = given_.bias;
    if (w_.is_quantized()) {
      for (std::size_t c = 0; c < bias.size(); ++c) bias[c] *= given_.scales[c];
      made[DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS] = memory_of(per_channel, given_.scales);
    }
    made[DNNL_ARG_BIAS] = memory_of(per_channel, bias);
    made[DNNL_ARG_SRC] = memory_of(found.src_desc(0), given_.input);
    made[DNNL_ARG_DST] = {found.dst_desc(0), engine()};
    return made;
  }

  [[nodiscard]] argument_roles roles() const {
    if (w_.op == operation::depthwise_backward_filter) return {DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_SRC};
    if (w_.op == operation::depthwise_backward_data) return {DNNL_ARG_DIFF_SRC, DNNL_ARG_DIFF_DST};
    return {DNNL_ARG_DST, DNNL_ARG_SRC};
  }

  void add_primitive(const dnnl::primitive& primitive, const arguments& bound,
                     const configuration& chosen, const std::string& name) {
    const dnnl::memory written = bound.at(roles().written);
    const auto run = [primitive, bound] { primitive.execute(stream(), bound); };
    all_.push_back({name, chosen.format == tag::nchw ? side::nchw_peer : side::peer, run,
                    [written] { return values_of(written); }, chosen.unsigned_input});
    if (chosen.format == tag::nchw || w_.op == operation::depthwise_backward_filter) return;

    const auto in_nchw = [](const dnnl::memory& like) {
      return description(like.get_desc().get_dims(), like.get_desc().get_data_type(), tag::nchw);
    };
    const dnnl::memory read = bound.at(roles().read);
    const dnnl::memory src = memory_of(in_nchw(read), values_of(read));
    const dnnl::memory dst(in_nchw(written), engine());
    const arguments before{{DNNL_ARG_FROM, src}, {DNNL_ARG_TO, read}};
    const arguments after{{DNNL_ARG_FROM, written}, {DNNL_ARG_TO, dst}};
    all_.push_back({name + " with reorders", side::nchw_peer,
                    [=, in = dnnl::reorder(src, read), out = dnnl::reorder(written, dst)] {
                      in.execute(stream(), before);
                      run();
                      out.execute(stream(), after);
                    },
                    [dst] { return values_of(dst); }, chosen.unsigned_input});
  }

  const operands& given_;
  const workload& w_;
  candidates& all_;
};

}  // namespace

void add_onednn_convolutions(const operands& given, candidates& all) {
  convolution_race race(given, all);
  for (const configuration& each : std::array<configuration, 5>{{{"any", tag::any},
                                                                 {"nhwc", tag::nhwc},
                                                                 {"nChw16c", tag::nChw16c},
                                                                 {"nChw8c", tag::nChw8c},
                                                                 {"nchw", tag::nchw}}}) {
    race.add(each);
  }
  if (!given.work.is_quantized()) return;
  const operands shifted = given.made_unsigned();
  convolution_race unsigned_race(shifted, all);
  unsigned_race.add({"any u8", tag::any, true});
  unsigned_race.add({"nhwc u8", tag::nhwc, true});
}

}  // namespace bench
