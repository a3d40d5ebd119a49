// The demo's six stages, on any backend.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <stdexcept>
#include <vector>

#include <ops/ops.hpp>

#include "look.hpp"

namespace ops = opkiln;

namespace demo {

template <class Dtype, class Layout>
struct image {
  ops::shape size;
  std::vector<ops::storage_t<Dtype>> elements =
      std::vector<ops::storage_t<Dtype>>(ops::view<Dtype, Layout>::storage_size(size));

  [[nodiscard]] ops::view<const Dtype, Layout> view() const { return {elements.data(), size}; }
  ops::view<Dtype, Layout> view() { return {elements.data(), size}; }
};
using bytes = image<ops::u8, ops::nhwc>;
using reals = image<ops::f32, ops::nchw44>;

template <class Backend>
class pipeline {
 public:
  using turner = ops::rotate<ops::u8, ops::nhwc, Backend, ops::turn<ops::rotation::clockwise>>;
  using importer =
      ops::relayout<ops::from_to<ops::u8, ops::f32>, ops::from_to<ops::nhwc, ops::nchw44>, Backend>;
  using edge_finder = ops::depthwise<ops::f32, ops::nchw44, Backend, ops::window<edge_window>,
                                     ops::stride<1>, ops::relu>;
  using mixer = ops::conv1x1<ops::f32, ops::nchw44, Backend, ops::relu>;
  using blurrer =
      ops::local<ops::f32, ops::nchw44, Backend, ops::window<blur_window>, ops::identity>;
  using exporter =
      ops::relayout<ops::from_to<ops::f32, ops::u8>, ops::from_to<ops::nchw44, ops::nhwc>, Backend>;
  using kernels = ops::kernel_set<turner, importer, edge_finder, mixer, blurrer, exporter>;

  // Of the latest stage. The time is that of its kernel alone.
  const char* instruction_set = "";
  std::chrono::duration<double, std::milli> time{};

  bytes turn(const bytes& from) { return move<bytes>(turner::plan({from.size}), from); }

  reals to_reals(const bytes& from) {
    return move<reals>(importer::plan({.input = from.size, .scale = 1.0F / 255}), from);
  }

  reals find_edges(const reals& from) {
    return convolve(
        edge_finder::plan({.input = from.size, .padding = edge_window / 2, .multiplier = 2}),
        edge_filter().data(), from);
  }

  reals mix(const reals& from) {
    return convolve(mixer::plan({.input = from.size, .outputs = 3}), colour_mix.data(), from);
  }

  // A local filter is 49 times as large as its image, so it is made for a few rows at a time.
  reals blur(const reals& from) {
    constexpr index_t reach = blur_window / 2;
    const ops::shape& size = from.size;
    const index_t rows = std::max<index_t>(4096 / size.w, 1);
    reals to{size};
    time = {};
    for (index_t top = 0; top < size.h; top += rows) {
      const index_t bottom = std::min(top + rows, size.h);
      const index_t above = std::min(top, reach);
      const index_t below = std::min(size.h - bottom, reach);
      const auto read =
          from.view().slice({0, 0, top - above, 0}, {1, 3, above + bottom - top + below, size.w});
      const auto plan =
          require(blurrer::plan({.input = read.shape(),
                                 .outputs = 3,
                                 .groups = 3,
                                 .padding = {reach - above, reach, reach - below, reach}}));
      const std::vector<float> filter = blur_filter(size, top, bottom - top);
      std::vector<std::byte> workspace(plan->plain_workspace_bytes());
      timed(*plan, [&] {
        return plan->run(read, {filter.data(), plan->filter_shape(), ops::filter_format::local}, {},
                         to.view().slice({0, 0, top, 0}, plan->output_shape()), {workspace});
      });
    }
    return to;
  }

  bytes to_bytes(const reals& from) {
    return move<bytes>(exporter::plan({.input = from.size, .scale = 255}), from);
  }

 private:
  template <class Outcome>
  static Outcome require(const Outcome& outcome) {
    if (!outcome) throw std::runtime_error(ops::message(outcome));
    return outcome;
  }

  template <class Plan, class Run>
  void timed(const Plan& plan, const Run& run) {
    instruction_set = plan.instruction_set();
    const auto start = std::chrono::steady_clock::now();
    static_cast<void>(require(run()));
    time += std::chrono::steady_clock::now() - start;
  }

  template <class To, class Plan, class From>
  To move(const ops::result<Plan>& plan, const From& from) {
    To to{require(plan)->output_shape()};
    time = {};
    timed(*plan, [&] { return plan->run(from.view(), to.view()); });
    return to;
  }

  template <class Plan>
  reals convolve(const ops::result<Plan>& plan, const float* filter, const reals& from) {
    reals to{require(plan)->output_shape()};
    std::vector<std::byte> storage(plan->packed_bytes());
    std::vector<std::byte> workspace(plan->workspace_bytes());
    const auto weights = require(plan->pack({filter, plan->filter_shape()}, storage));
    time = {};
    timed(*plan, [&] { return plan->run(from.view(), *weights, to.view(), {workspace}); });
    return to;
  }
};

}  // namespace demo
