// The demo's six stages, on any backend.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <stdexcept>
#include <vector>

#include <ops/backend/reference.hpp>
#include <ops/message.hpp>

#include "kernels.hpp"

namespace demo {

// Where a pipeline keeps its arrays. gpu_main.cpp has the same for a GPU.
struct host_memory {
  static constexpr ops::memory space = ops::memory::host;
  template <class Element>
  using array = std::vector<Element>;

  static ops::stream_ref callers_stream() { return {}; }
  static void wait() {}
};

template <class Dtype, class Layout, class Memory>
struct image {
  using array = typename Memory::template array<ops::storage_t<Dtype>>;
  ops::shape size;
  array elements = array(ops::view<Dtype, Layout>::storage_size(size));

  [[nodiscard]] ops::view<const Dtype, Layout, Memory::space> view() const {
    return {elements.data(), size};
  }
  ops::view<Dtype, Layout, Memory::space> view() { return {elements.data(), size}; }
};

// NaN if either has one.
template <class Element>
double largest_difference(const std::vector<Element>& a, const std::vector<Element>& b) {
  double largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double each = std::abs(static_cast<double>(a[i]) - b[i]);
    if (std::isnan(each) || each > largest) largest = each;
  }
  return largest;
}

template <class Backend, class Memory = host_memory>
class pipeline {
  using use = kernels<Backend>;
  template <class Element>
  using array = typename Memory::template array<Element>;

 public:
  using bytes = image<ops::u8, ops::nhwc, Memory>;
  using reals = image<ops::f32, ops::nchw44, Memory>;

  // Of the latest stage. The time is that of its kernel alone.
  const char* instruction_set = "";
  std::chrono::duration<double, std::milli> time{};

  bytes turn(const bytes& from) { return move<bytes>(use::turner::plan({from.size}), from); }

  reals to_reals(const bytes& from) {
    return move<reals>(use::importer::plan({.input = from.size, .scale = 1.0F / 255}), from);
  }

  reals find_edges(const reals& from) {
    return convolve(
        use::edge_finder::plan({.input = from.size, .padding = edge_window / 2, .multiplier = 2}),
        edge_filter(), from);
  }

  reals mix(const reals& from) {
    return convolve(use::mixer::plan({.input = from.size, .outputs = 3}),
                    {colour_mix.begin(), colour_mix.end()}, from);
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
          require(use::blurrer::plan({.input = read.shape(),
                                      .outputs = 3,
                                      .groups = 3,
                                      .padding = {reach - above, reach, reach - below, reach}}));
      const array<float> filter(blur_filter(size, top, bottom - top));
      array<std::byte> workspace(plan->plain_workspace_bytes());
      timed(*plan, [&] {
        return plan->run(read, {filter.data(), plan->filter_shape(), ops::filter_format::local}, {},
                         to.view().slice({0, 0, top, 0}, plan->output_shape()), lend(workspace));
      });
    }
    return to;
  }

  bytes to_bytes(const reals& from) {
    return move<bytes>(use::exporter::plan({.input = from.size, .scale = 255}), from);
  }

  bytes all_stages(const bytes& from) {
    return to_bytes(blur(mix(find_edges(to_reals(turn(from))))));
  }

 private:
  ops::context lend(array<std::byte>& workspace) {
    return {.workspace = {workspace.data(), workspace.size()}, .stream = memory_.callers_stream()};
  }

  template <class Outcome>
  static Outcome require(const Outcome& outcome) {
    if (!outcome) throw std::runtime_error(ops::message(outcome));
    return outcome;
  }

  template <class Plan, class Run>
  void timed(const Plan& plan, const Run& run) {
    instruction_set = plan.instruction_set();
    memory_.wait();
    const auto start = std::chrono::steady_clock::now();
    static_cast<void>(require(run()));
    memory_.wait();
    time += std::chrono::steady_clock::now() - start;
  }

  template <class To, class Plan, class From>
  To move(const ops::result<Plan>& plan, const From& from) {
    To to{require(plan)->output_shape()};
    time = {};
    timed(*plan,
          [&] { return plan->run(from.view(), to.view(), {.stream = memory_.callers_stream()}); });
    return to;
  }

  template <class Plan>
  reals convolve(const ops::result<Plan>& plan, const std::vector<float>& weights,
                 const reals& from) {
    reals to{require(plan)->output_shape()};
    array<std::byte> storage(plan->packed_bytes());
    array<std::byte> workspace(plan->workspace_bytes());
    const array<float> filter(weights);  // NOLINT(*-copy-initialization): an upload, on a GPU
    const auto packed =
        require(plan->pack({filter.data(), plan->filter_shape()}, {storage.data(), storage.size()},
                           memory_.callers_stream()));
    time = {};
    timed(*plan, [&] { return plan->run(from.view(), *packed, to.view(), lend(workspace)); });
    return to;
  }

  Memory memory_;
};

}  // namespace demo
