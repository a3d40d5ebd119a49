// The fused convolutions. An expanding stage is a launch of its own, and the other two are mostly
// one. The tensors between launches lie in the workspace.
#pragma once

#include <cstddef>

#include <ops/backend/gpu/conv1x1/prepare.hpp>
#include <ops/backend/gpu/depthwise/prepare.hpp>
#include <ops/backend/gpu/fused/separable.hpp>
#include <ops/fused.hpp>

namespace opkiln::detail::OPKILN_GPU {

// A schedule has those of the stages side by side, and then two bits for how the last two run.
inline constexpr int project_shift = 3;
inline constexpr int depthwise_shift = 6;
inline constexpr unsigned stages_together = 1U << 16;
inline constexpr unsigned stages_apart = 1U << 17;

constexpr tensor inner_tensor(const conv_spec& stage) {
  return dense_tensor(stage.geometry.output, stage.key.types.dst, stage.key.layout.dst);
}
constexpr checked inner_bytes(const conv_spec& stage) {
  const shape& size = stage.geometry.output;
  const index_t channels = round_up(size.c, stage.key.layout.dst.block());
  const checked elements = checked(size.n) * channels * size.h * size.w;
  return (elements * (stage.key.types.dst.bits() / 8)).in_whole_cache_lines();
}

template <class Element, class Epilogue, unsigned Kernels>
status run_stages(const fused_spec& spec, const conv_call& whole, const stages_memory& memory) {
  conv_call calls[most_stages]{{}, {}, whole};
  tensor input = whole.src;
  std::byte* room = whole.workers.shared;
  for (std::size_t i = spec.first_stage; i < most_stages; ++i) {
    conv_call& call = calls[i];
    call.spec = &spec.stages[i];
    call.src = input;
    call.table = memory[i].table;
    call.filter = memory[i].filter;
    call.workers = whole.workers;
    call.workers.cublas = nullptr;  // The workspace has no room for a library.
    if (i + 1 == most_stages) break;
    input = inner_tensor(spec.stages[i]);
    if (i == 0 || !fuses_last_stages<Element>(spec)) {
      input.data = room;
      room += inner_bytes(spec.stages[i]).value();
    }
    call.dst = input;
  }
  if (spec.expands()) {
    if (auto done = spec.stages[0].run(calls[0]); !done) return done;
  }
  if constexpr ((Kernels & stages_together) != 0) {
    if (fuses_last_stages<Element>(spec)) {
      const depthwise_source<Element> source(calls[1], spec.last());
      return streamed_product<depthwise_source<Element>, Element, Epilogue>::start(
          source, calls[2], {window_geometry(spec.last()), {}}, source.next_filter.length);
    }
  }
  if (auto done = spec.stages[1].run(calls[1]); !done) return done;
  return spec.last().run(calls[2]);
}

template <class Config, class Problem>
constexpr unsigned choose(fused_operator<Problem> /*operation*/, const fused_spec& spec) {
  const unsigned expand = spec.expands() ? choose_product<Config>(spec.stages[0]) : 0;
  if (fuses_last_stages<element_of<typename Config::src>>(spec)) return expand | stages_together;
  return expand | stages_apart | (choose_depthwise<Config>(spec.stages[1]) << depthwise_shift) |
         (choose_product<Config>(spec.last()) << project_shift);
}

template <class Config, class Problem>
constexpr void prepare(fused_operator<Problem> /*operation*/, fused_spec& spec) {
  using element = element_of<typename Config::src>;
  constexpr bool is_planar = std::is_same_v<typename Config::src_layout, nchw>;
  constexpr unsigned kernels = kernels_of<Config> & ~(is_planar ? stages_together : 0);
  conv_spec& depthwise = spec.stages[1];
  conv_spec& project = spec.stages[2];
  checked& room = spec.stage_workspace.shared;
  if constexpr (std::is_same_v<Problem, inverted_residual_problem>) {
    prepare_product<scheduled<pointwise_stage<Config>, kernels>>(spec.stages[0]);
    room = inner_bytes(spec.stages[0]);
  }
  if constexpr ((kernels & stages_apart) != 0) {
    OPKILN_GPU::prepare<scheduled<depthwise_stage<Config>, (kernels >> depthwise_shift)>>(
        depthwise_op{}, depthwise);
    prepare_product<scheduled<last_stage<Config>, (kernels >> project_shift)>>(project);
  } else {
    // A stage without kernels of its own still has weights.
    describe_depthwise_weights<Config>(depthwise);
    describe_product_weights<Config>(project);
  }
  if (!fuses_last_stages<element>(spec)) room = room + inner_bytes(depthwise);
  spec.strip_rows = project.geometry.output.h;
  spec.run_on_device = &run_stages<element, typename Config::epilogue_option, kernels>;
}

}  // namespace opkiln::detail::OPKILN_GPU
