// activate, add, multiply, quantize and dequantize. A thread takes a quad that is adjacent in
// memory.
#pragma once

#include <type_traits>

#include <ops/backend/gpu/conv/epilogue.hpp>
#include <ops/backend/gpu/quad_walk.hpp>
#include <ops/elementwise.hpp>

namespace opkiln::detail::OPKILN_GPU {

// An item is a quad of channels, or in NCHW of a row.
template <class Src, class Dst>
struct elementwise_job {
  device_tensor<const Src> src;
  device_tensor<const Src> other;  // Its steps are 0 along the axes that repeat.
  device_tensor<Dst> dst;
  element_values<Src> src_values;
  element_values<Src> other_values;
  element_values<Dst> dst_values;
  float src_scale;
  float other_scale;
  float dst_scale;  // Its reciprocal, unless the operator `divides`.
  activation f;
  combination combines;
  bool divides;
  bool repeats_channel;
  along way;
  shape size;
  index_t padded_channels;
  quad_walk walk;

  [[nodiscard]] OPKILN_DEVICE float result_of(Src first, Src second) const {
    float v = rounded_product(static_cast<float>(src_values.read(first)), src_scale);
    if (combines != combination::none) {
      const float u = rounded_product(static_cast<float>(other_values.read(second)), other_scale);
      v = combines == combination::sum ? v + u : rounded_product(v, u);
    }
    v = activate(f, v);
    return divides ? rounded_quotient(v, dst_scale) : rounded_product(v, dst_scale);
  }

  OPKILN_DEVICE void run(index_t item) const {
    place at = walk.locate(item);
    const bool by_channel = way == along::channels;
    if (!by_channel) at.x *= 4;
    if (at.c >= padded_channels) return;
    const int count = lanes_left(by_channel ? size.c - at.c : size.w - at.x);
    const quad<Src> first = src.load(at, way, count);
    quad<Src> second{};
    if (combines != combination::none) {
      second = load_some(other.data + other.offset({at.n, repeats_channel ? 0 : at.c, at.y, at.x}),
                         repeats_channel && by_channel ? 0 : other.step_along(way), count);
    }
    quad<Dst> out;
    OPKILN_UNROLL
    for (int i = 0; i < 4; ++i)
      out[i] = dst_values.written(i < count ? result_of(first[i], second[i]) : 0);
    dst.store(at, way, by_channel ? lanes_left(padded_channels - at.c) : count, out);
  }
};

// With steps of 0 where it has an extent of 1.
inline tensor repeating(tensor viewed) {
  if (viewed.size.n == 1) viewed.step.batch = 0;
  if (viewed.size.h == 1) viewed.step.row = 0;
  if (viewed.size.w == 1) viewed.step.pixel = 0;
  return viewed;
}

template <class Src, class Dst, combination Combines, bool Divides>
status run_elementwise_kernel(const weightless_call& given) {
  const auto& spec = given.spec_as<elementwise_spec>();
  weightless_call call = given;
  const auto can_join = [&](const tensor& viewed) {
    const bool is_whole = viewed.size.h == given.dst.size.h && viewed.size.w == given.dst.size.w;
    return viewed.size.h * viewed.size.w <= 1 || (is_whole && viewed.rows_adjoin());
  };
  if (can_join(call.src) && can_join(call.dst) && can_join(call.other)) {
    for (tensor* each : {&call.src, &call.dst, &call.other}) each->join_rows();
  }
  const bool by_channel = is_interleaved(call.dst);
  tensor walked = call.dst;
  if (!by_channel) walked.size.w = divide_up(walked.size.w, 4);
  const signature& types = spec.key.types;
  const elementwise_job<Src, Dst> job{call.src,
                                      repeating(call.other),
                                      call.dst,
                                      {types.src, spec.src},
                                      {types.src, spec.other},
                                      {types.dst, spec.dst},
                                      spec.src.scale,
                                      spec.other.scale,
                                      Divides ? spec.dst.scale : 1 / spec.dst.scale,
                                      spec.activation,
                                      Combines,
                                      Divides,
                                      call.other.size.c == 1,
                                      by_channel ? along::channels : along::pixels,
                                      call.dst.size,
                                      call.dst.padded_channels(),
                                      {walked, walked.size.h, by_channel ? 4 : 1}};
  return launch_items(job, job.walk.items(call.dst.size.n), call.workers.stream);
}

template <class Config, class Operator>
  requires std::is_same_v<typename Operator::spec, elementwise_spec>
constexpr void prepare(Operator /*operation*/, elementwise_spec& spec) {
  spec.run =
      &run_elementwise_kernel<element_of<typename Config::src>, element_of<typename Config::dst>,
                              Operator::combines, Operator::divides>;
}

}  // namespace opkiln::detail::OPKILN_GPU
