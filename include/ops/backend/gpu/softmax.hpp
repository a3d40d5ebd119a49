// Softmax. A team takes one pixel in three passes, of which the later two find it in the cache.
#pragma once

#include <ops/backend/gpu/divider.hpp>
#include <ops/backend/gpu/teams.hpp>
#include <ops/backend/gpu/tensor.hpp>
#include <ops/softmax.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Element>
struct softmax_job {
  static constexpr int threads = teams::threads;
  static constexpr int resident = 4;

  device_tensor<const Element> src;
  device_tensor<Element> dst;
  index_t channels;
  divider width;
  divider height;
  teams team;

  OPKILN_DEVICE void run(index_t task) const {
    index_t n = team.result(task);
    const index_t count = team.exists(n) ? channels : 0;
    const index_t x = width.take(n);
    const index_t y = height.take(n);
    const index_t from = src.pixel_offset(n, y, x);
    const auto input = [&](index_t c) { return widen(src.data[from + (c * src.step.plane)]); };
    float most = -__builtin_inff();
    for (index_t c = team.member(); c < count; c += team.size()) most = fmaxf(most, input(c));
    most = team.combined(most, [](float a, float b) { return fmaxf(a, b); });
    running_sum own;
    for (index_t c = team.member(); c < count; c += team.size()) own.add(expf(input(c) - most));
    const float total = team.sum(own);
    const index_t to = dst.pixel_offset(n, y, x);
    for (index_t c = team.member(); c < count; c += team.size())
      dst.data[to + (c * dst.step.plane)] = narrowed<Element>(expf(input(c) - most) / total);
  }

  static status start(const weightless_call& call) {
    const auto [n, c, h, w] = call.src.size;
    const softmax_job job{call.src, call.dst, c, w, h, {n * h * w, c, call.src.step.plane == 1}};
    return job.team.template start<float>(job, call.workers.stream);
  }
};

template <class Config>
constexpr void prepare(softmax_op /*operation*/, weightless_spec& spec) {
  spec.run = &softmax_job<storage_t<typename Config::src>>::start;
}

}  // namespace opkiln::detail::OPKILN_GPU
