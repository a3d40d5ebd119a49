// Running fused convolutions strip by strip, with the kernels of their stages.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>

#include <ops/detail/fused/spec.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// The rows of the depthwise stage's input that some rows of its output read, padding included.
constexpr interval rows_under(const conv_geometry& g, interval rows) {
  return {(rows.first * g.stride.h) - g.pad.top,
          ((rows.last - 1) * g.stride.h) - g.pad.top + ((g.window.h - 1) * g.dilation.h) + 1};
}

// The stage as it would be for some rows alone.
constexpr conv_spec for_rows(conv_spec stage, index_t input_rows, index_t output_rows) {
  conv_geometry& g = stage.geometry;
  g.input.n = g.output.n = 1;
  g.input.h = input_rows;
  g.output.h = output_rows;
  return stage;
}

// Where the strips of the two inner tensors lie in a worker's scratch.
struct strip_map {
  struct buffer {
    shape size{};
    strides step{};
    checked bytes;

    constexpr buffer(const conv_spec& stage, index_t rows)
        : size{1, stage.geometry.output.c, rows, stage.geometry.output.w} {
      const layout order = stage.key.layout.dst;
      const index_t element = stage.key.types.dst.bits() / 8;
      step = order.dense_strides(size);
      checked elements = checked(round_up(size.c, order.block())) * rows * size.w;
      if (order.order()[1] == 'c') {
        // Else the planes would often share the sets of the first cache.
        step.plane += cache_line / element;
        elements = checked(step.plane) * divide_up(size.c, order.block());
      }
      step.batch = 0;
      bytes = (elements * element).in_whole_cache_lines();
    }
  };

  buffer expanded;
  buffer filtered;

  constexpr explicit strip_map(const fused_spec& spec)
      : expanded(spec.stages[spec.first_stage], expanded_rows(spec)),
        filtered(spec.stages[1], spec.strip_rows) {
    if (!spec.expands()) expanded.bytes = 0;
  }

  static constexpr index_t expanded_rows(const fused_spec& spec) {
    const conv_geometry& g = spec.window_geometry();
    return lesser(rows_under(g, {0, spec.strip_rows}).size(), g.input.h);
  }
};

constexpr checked scratch_of(const fused_spec& spec) {
  const strip_map map(spec);
  return map.expanded.bytes + map.filtered.bytes + spec.stage_workspace.shared +
         spec.stage_workspace.per_worker;
}

struct stage_memory {
  const std::byte* table = nullptr;
  const std::byte* filter = nullptr;
};

class strip_job {
 public:
  // `whole` has the tensors and the workers. Its batch is not empty.
  [[gnu::noinline]] static void launch(const fused_spec& spec, const conv_call& whole,
                                       const std::array<stage_memory, most_stages>& weights) {
    const strip_job job(spec, whole, weights);
    checked products = 0;
    for (const conv_spec& stage : spec.used()) {
      const shape& out = stage.geometry.output;
      products = products + checked(out.n * out.c * out.h * out.w) *
                                (stage.filter.inputs * stage.geometry.taps());
    }
    run_tasks(whole.crew, job.shares_, products.value() / 32, job);
  }

  // A task is a worker's share of the strips, since each has to expand rows that the one before it
  // has too. It does so strip by strip as that one does, and so the shares change no result.
  void run(index_t first, index_t last, std::byte* scratch) const {
    const index_t all = whole_.dst.size.n * strips_;
    interval held{};
    for (index_t i = first * all / shares_; i < last * all / shares_; ++i) {
      const index_t n = i / strips_;
      const index_t strip = i % strips_;
      if (spec_.expands()) {
        if (strip == 0) held = {};
        for (index_t each = held == interval{} ? first_to_expand(strip) : strip; each <= strip;
             ++each) {
          expand(n, each, held, scratch);
        }
      }
      filter_and_project(n, strip, scratch);
    }
  }

 private:
  strip_job(const fused_spec& spec, const conv_call& whole,
            const std::array<stage_memory, most_stages>& weights)
      : spec_(spec),
        whole_(whole),
        weights_(weights),
        map_(spec),
        strips_(divide_up(whole.dst.size.h, spec.strip_rows)),
        shares_(lesser(whole.crew.executor.workers(), strips_ * whole.dst.size.n)) {}

  [[nodiscard]] interval outputs_of(index_t strip) const {
    return {strip * spec_.strip_rows, lesser((strip + 1) * spec_.strip_rows, whole_.dst.size.h)};
  }
  [[nodiscard]] interval inputs_of(index_t strip) const {
    const interval rows = rows_under(spec_.window_geometry(), outputs_of(strip));
    return {greater(rows.first, 0), lesser(rows.last, whole_.src.size.h)};
  }
  [[nodiscard]] index_t first_to_expand(index_t strip) const {
    const index_t top = inputs_of(strip).first;
    while (strip > 0 && inputs_of(strip - 1).last > top) --strip;
    return strip;
  }

  static tensor rows_of(tensor whole, index_t n, interval rows) {
    if (whole.data == nullptr) return whole;
    whole.data += whole.offset(n, 0, rows.first, 0) * (whole.bits / 8);
    whole.size.n = 1;
    whole.size.h = rows.size();
    whole.step.batch = 0;
    if (whole.size.h == 1) whole.step.row = whole.size.w * whole.step.pixel;
    return whole;
  }
  [[nodiscard]] tensor viewed(const strip_map::buffer& buffer, std::byte* memory) const {
    tensor inner = whole_.dst;
    inner.data = memory;
    inner.size = buffer.size;
    inner.step = buffer.step;
    inner.bytes = buffer.bytes.value();
    if (inner.size.w == 1) inner.step.pixel = inner.channel_run();
    return inner;
  }

  // Keeps those of the rows `held` that the strip reads too, and computes the rest after them.
  void expand(index_t n, index_t strip, interval& held, std::byte* scratch) const {
    const tensor buffer = viewed(map_.expanded, scratch);
    const interval wanted = inputs_of(strip);
    const index_t above = strip == 0 ? 0 : inputs_of(strip - 1).last;
    const interval fresh{greater(wanted.first, above), wanted.last};
    if (held != interval{} && wanted.first < fresh.first)
      move_rows_up(buffer, wanted.first - held.first, fresh.first - wanted.first);
    held = wanted;
    if (fresh.size() == 0) return;
    conv_call call{};
    call.src = rows_of(whole_.src, n, fresh);
    call.dst = rows_of(buffer, 0, {fresh.first - wanted.first, wanted.size()});
    run_stage(0, for_rows(spec_.stages[0], fresh.size(), fresh.size()), call, scratch);
  }

  static void move_rows_up(const tensor& buffer, index_t by, index_t count) {
    const index_t element = buffer.bits / 8;
    const index_t row = buffer.step.row * element;
    const index_t planes = buffer.step.plane > buffer.step.row ? buffer.planes() : 1;
    for (index_t p = 0; p < planes; ++p) {
      std::byte* const top = buffer.data + (p * buffer.step.plane * element);
      std::memmove(top, top + (by * row), static_cast<std::size_t>(count * row));
    }
  }

  void filter_and_project(index_t n, index_t strip, std::byte* scratch) const {
    const interval outputs = outputs_of(strip);
    const interval inputs = inputs_of(strip);
    const interval padded = rows_under(spec_.window_geometry(), outputs);
    conv_spec depthwise = for_rows(spec_.stages[1], inputs.size(), outputs.size());
    depthwise.geometry.pad.top = inputs.first - padded.first;
    depthwise.geometry.pad.bottom = padded.last - inputs.last;
    conv_call call{};
    call.src = spec_.expands() ? rows_of(viewed(map_.expanded, scratch), 0, {0, inputs.size()})
                               : rows_of(whole_.src, n, inputs);
    call.dst = rows_of(viewed(map_.filtered, scratch + map_.expanded.bytes.value()), 0,
                       {0, outputs.size()});
    run_stage(1, depthwise, call, scratch);

    call.src = call.dst;
    call.dst = rows_of(whole_.dst, n, outputs);
    call.full_bias = rows_of(whole_.full_bias, n, outputs);
    call.residual = rows_of(whole_.residual, n, outputs);
    run_stage(2, for_rows(spec_.last(), outputs.size(), outputs.size()), call, scratch);
  }

  void run_stage(std::size_t number, const conv_spec& stage, conv_call& call,
                 std::byte* scratch) const {
    call.spec = &stage;
    call.table = weights_[number].table;
    call.filter = weights_[number].filter;
    call.crew.shared = scratch + (map_.expanded.bytes + map_.filtered.bytes).value();
    call.crew.first_scratch = call.crew.shared + spec_.stage_workspace.shared.value();
    static_cast<void>(stage.run(call));  // Only a GPU can fail once it runs.
  }

  const fused_spec& spec_;
  const conv_call& whole_;
  const std::array<stage_memory, most_stages>& weights_;
  strip_map map_;
  index_t strips_;
  index_t shares_;
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS
