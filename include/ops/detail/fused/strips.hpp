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

// The tensors and the geometry of each stage in each strip. Schedules are chosen from it too.
class strip_calls {
 public:
  // `whole` has the tensors. Its batch is not empty.
  constexpr strip_calls(const fused_spec& spec, const conv_call& whole)
      : spec_(spec), whole_(whole), map_(spec) {}

  [[nodiscard]] constexpr index_t strips() const {
    return divide_up(whole_.dst.size.h, spec_.strip_rows);
  }
  [[nodiscard]] constexpr interval outputs_of(index_t strip) const {
    return {strip * spec_.strip_rows, lesser((strip + 1) * spec_.strip_rows, whole_.dst.size.h)};
  }
  [[nodiscard]] constexpr interval inputs_of(index_t strip) const {
    const interval rows = rows_under(spec_.window_geometry(), outputs_of(strip));
    return {greater(rows.first, 0), lesser(rows.last, whole_.src.size.h)};
  }
  // The inputs that the strip above does not read.
  [[nodiscard]] constexpr interval fresh_inputs_of(index_t strip) const {
    const interval wanted = inputs_of(strip);
    return {greater(wanted.first, strip == 0 ? 0 : inputs_of(strip - 1).last), wanted.last};
  }

  // Stage `number` of a strip, as `stage` and a call of it. Without `scratch` there is no data.
  [[gnu::noinline]] constexpr void describe(std::size_t number, index_t n, index_t strip,
                                            std::byte* scratch, conv_spec& stage,
                                            conv_call& call) const {
    const interval outputs = outputs_of(strip);
    const interval inputs = inputs_of(strip);
    const interval fresh = fresh_inputs_of(strip);
    const interval read = number == 0 ? fresh : number == 1 ? inputs : outputs;
    const interval written = number == 0 ? fresh : outputs;
    stage = for_rows(spec_.stages[number], read.size(), written.size());
    call.spec = &stage;
    if (number == 1) {
      const interval padded = rows_under(spec_.window_geometry(), outputs);
      stage.geometry.pad.top = inputs.first - padded.first;
      stage.geometry.pad.bottom = padded.last - inputs.last;
    }
    if (number == spec_.first_stage) {
      cut(call.src = whole_.src, n, read);
    } else {
      cut(call.src = buffer(number - 1, scratch), 0, {0, read.size()});
    }
    if (number < 2) {
      const index_t first = number == 0 ? fresh.first - inputs.first : 0;
      cut(call.dst = buffer(number, scratch), 0, {first, first + written.size()});
      return;
    }
    cut(call.dst = whole_.dst, n, written);
    cut(call.full_bias = whole_.full_bias, n, written);
    cut(call.residual = whole_.residual, n, written);
  }

  // What stage 0 or 1 writes.
  [[nodiscard, gnu::noinline]] constexpr tensor buffer(std::size_t number,
                                                       std::byte* scratch) const {
    const strip_map::buffer& place = number == 0 ? map_.expanded : map_.filtered;
    tensor inner = whole_.dst;
    inner.data =
        scratch == nullptr || number == 0 ? scratch : scratch + map_.expanded.bytes.value();
    inner.size = place.size;
    inner.step = place.step;
    inner.bytes = place.bytes.value();
    if (inner.size.w == 1) inner.step.pixel = inner.channel_run();
    return inner;
  }
  [[nodiscard]] constexpr index_t buffer_bytes() const {
    return (map_.expanded.bytes + map_.filtered.bytes).value();
  }

 private:
  [[gnu::noinline]] static constexpr void cut(tensor& whole, index_t n, interval rows) {
    if (!whole.is_present()) return;
    if (whole.data != nullptr) whole.data += whole.offset(n, 0, rows.first, 0) * (whole.bits / 8);
    whole.size.n = 1;
    whole.size.h = rows.size();
    whole.step.batch = 0;
    if (whole.size.h == 1) whole.step.row = whole.size.w * whole.step.pixel;
  }

  const fused_spec& spec_;
  const conv_call& whole_;
  strip_map map_;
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
    run_tasks(whole.workers, job.shares_, products.value() / 32, job);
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
      run_stage(1, n, strip, scratch);
      run_stage(2, n, strip, scratch);
    }
  }

 private:
  strip_job(const fused_spec& spec, const conv_call& whole,
            const std::array<stage_memory, most_stages>& weights)
      : spec_(spec),
        whole_(whole),
        weights_(weights),
        calls_(spec, whole),
        strips_(calls_.strips()),
        shares_(lesser(whole.workers.executor.workers(), strips_ * whole.dst.size.n)) {}

  [[nodiscard]] index_t first_to_expand(index_t strip) const {
    const index_t top = calls_.inputs_of(strip).first;
    while (strip > 0 && calls_.inputs_of(strip - 1).last > top) --strip;
    return strip;
  }

  // Keeps those of the rows `held` that the strip reads too, and computes the rest after them.
  void expand(index_t n, index_t strip, interval& held, std::byte* scratch) const {
    const interval wanted = calls_.inputs_of(strip);
    const interval fresh = calls_.fresh_inputs_of(strip);
    if (held != interval{} && wanted.first < fresh.first) {
      move_rows_up(calls_.buffer(0, scratch), wanted.first - held.first,
                   fresh.first - wanted.first);
    }
    held = wanted;
    if (fresh.size() > 0) run_stage(0, n, strip, scratch);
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

  [[gnu::noinline]] void run_stage(std::size_t number, index_t n, index_t strip,
                                   std::byte* scratch) const {
    conv_spec stage{};
    conv_call call{};
    calls_.describe(number, n, strip, scratch, stage, call);
    call.table = weights_[number].table;
    call.filter = weights_[number].filter;
    call.workers.shared = scratch + calls_.buffer_bytes();
    call.workers.first_scratch = call.workers.shared + spec_.stage_workspace.shared.value();
    static_cast<void>(stage.run(call));  // Only a GPU can fail once it runs.
  }

  const fused_spec& spec_;
  const conv_call& whole_;
  const std::array<stage_memory, most_stages>& weights_;
  strip_calls calls_;
  index_t strips_;
  index_t shares_;
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS
