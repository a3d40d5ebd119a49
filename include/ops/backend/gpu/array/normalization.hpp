// The normalisations. A team takes one row in three passes, a quad at a time.
#pragma once

#include <ops/backend/gpu/array/walk.hpp>
#include <ops/backend/gpu/teams.hpp>
#include <ops/normalization.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Element>
struct normalization_job {
  static constexpr int threads = teams::threads;
  static constexpr int resident = 3;

  Element* output;
  const Element* input;
  const Element* scale;
  const Element* bias;
  index_t length;
  index_t channels;
  divider groups;
  divider pixels;
  float epsilon;
  bool keeps_mean;
  teams team;

  // `visit(first, count, values)` for each of this member's quads.
  template <class Visit>
  OPKILN_DEVICE void for_each_quad(index_t row, const Visit& visit) const {
    const index_t last = team.exists(row) ? length : 0;
    for (index_t first = 4 * team.member(); first < last; first += 4 * team.size()) {
      const int count = lanes_left(length - first);
      visit(first, count, widen(load_some(input + (row * length) + first, 1, count)));
    }
  }

  // The scales or the biases of the quad that starts at `first` in its row.
  [[nodiscard]] OPKILN_DEVICE quad<float> of_channels(const Element* values, index_t first,
                                                      int count) const {
    if (pixels.size() == 1) return widen(load_some(values + first, 1, count));
    quad<float> all{};
    OPKILN_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (i < count) all[i] = widen(values[pixels.quotient(first + i)]);
    }
    return all;
  }

  OPKILN_DEVICE void run(index_t task) const {
    const index_t row = team.result(task);
    const auto terms = static_cast<float>(length);
    float rough_mean = 0;
    if (!keeps_mean) {
      running_sum own;
      for_each_quad(row, [&](index_t /*first*/, int /*count*/, const quad<float>& x) {
        own.add((x[0] + x[1]) + (x[2] + x[3]));
      });
      rough_mean = team.sum(own) / terms;
    }
    // A large mean leaves a float few digits for the deviations. Their own mean is what it lacks.
    running_sum deviations;
    running_sum squares;
    for_each_quad(row, [&](index_t /*first*/, int count, quad<float> x) {
      OPKILN_UNROLL
      for (int i = 0; i < 4; ++i) x[i] = i < count ? x[i] - rough_mean : 0;
      deviations.add((x[0] + x[1]) + (x[2] + x[3]));
      squares.add(((x[0] * x[0]) + (x[1] * x[1])) + ((x[2] * x[2]) + (x[3] * x[3])));
    });
    const float rest = keeps_mean ? 0 : team.sum(deviations) / terms;
    const float variance = (team.sum(squares) / terms) - (rest * rest);
    const float factor = 1 / sqrtf((variance < 0 ? 0 : variance) + epsilon);
    index_t image = row;
    const index_t channel = groups.take(image) * channels;
    for_each_quad(row, [&](index_t first, int count, quad<float> x) {
      const quad<float> scales = of_channels(scale + channel, first, count);
      const quad<float> biases = of_channels(bias + channel, first, count);
      OPKILN_UNROLL
      for (int i = 0; i < 4; ++i)
        x[i] = ((x[i] - rough_mean - rest) * factor * scales[i]) + biases[i];
      store_some(output + (row * length) + first, 1, count, narrowed<Element>(x));
    });
  }

  static status start(const device_array_call& call) {
    const auto& spec = call.spec_as<normalization_spec>();
    const auto array = [&](int i) { return reinterpret_cast<Element*>(call.data[i]); };
    const index_t length = spec.channels * spec.pixels;
    const normalization_job job{array(0),
                                array(1),
                                array(2),
                                array(3),
                                length,
                                spec.channels,
                                spec.groups,
                                spec.pixels,
                                spec.epsilon,
                                spec.keeps_mean,
                                {spec.rows, divide_up(length, 4), true}};
    return job.team.template start<float>(job, call.workers.stream);
  }
};

template <class Config, class Problem, class Dtype>
constexpr void prepare(normalization_op<Problem, Dtype> /*operation*/,
                       device_array_spec<normalization_spec>& spec) {
  spec.run = &normalization_job<storage_t<Dtype>>::start;
}

}  // namespace opkiln::detail::OPKILN_GPU
