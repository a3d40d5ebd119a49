// Float windows of a few taps, at any stride: 2x2, and the parts of a strided gradient. A tile
// would spend more on setting out than on their products. Instead the outputs are cut into
// rectangles that lack the same taps, and each is a plain loop with its weights in registers.

// Neighbouring outputs that have the same taps in the image.
struct tap_run {
  interval outputs;
  interval taps;

  tap_run(const window_axis& axis, index_t first)
      : outputs{first, first + 1},
        taps(steps_inside(axis.origin + (first * axis.stride), axis.dilation, axis.taps,
                          axis.inputs)) {
    if (taps.size() == axis.taps)
      outputs.last = greater(axis.clear_of_padding().last, outputs.last);
  }
};

struct tap_rectangle {
  interval rows;
  interval columns;
  int taps = 0;
  index_t inputs[few_taps]{};  // Where each tap reads for output (0, 0), and its weights.
  index_t weights[few_taps]{};

  tap_rectangle(const plane_set& planes, const tap_run& down, const tap_run& across)
      : rows(down.outputs), columns(across.outputs) {
    for (index_t y = down.taps.first; y < down.taps.last; ++y) {
      for (index_t x = across.taps.first; x < across.taps.last; ++x, ++taps) {
        inputs[taps] =
            ((planes.down.origin + (y * planes.down.dilation)) * planes.src_step.row) +
            ((planes.across.origin + (x * planes.across.dilation)) * planes.src_step.pixel);
        weights[taps] = (y * planes.tap_step.h) + (x * planes.tap_step.w);
      }
    }
  }
};

template <int Taps, class Lanes>
[[gnu::noinline]] void sum_rectangle(const plane_set& planes, const Lanes& given,
                                     const tap_rectangle& area) {
  if constexpr (Taps > 0) {
    if (area.taps < Taps) return sum_rectangle<Taps - 1>(planes, given, area);
  }
  const Lanes form = given;
  const tile_clamp bounds = planes.bounds;
  const index_t vectors = form.vectors(planes);
  const index_t in_step = planes.across.stride * planes.src_step.pixel;
  const index_t out_step = planes.dst_step.pixel;
  const index_t row_bytes = area.columns.size() * out_step;
  // Vectors that share cache lines take turns row by row.
  const index_t together = vectors == 1 ? area.rows.size() : 1;
  tile_place plane = planes.first_plane();
  for (index_t p = 0; p < planes.count; ++p, planes.next_plane(vectors, plane)) {
    for (index_t top = area.rows.first; top < area.rows.last; top += together) {
      for (index_t v = 0; v < vectors; ++v) {
        tile_place at = plane;
        form.enter_vector(planes, v, at);
        const floats start = Lanes::weight(at.start);
        floats weights[few_taps];
        index_t inputs[few_taps];
#pragma GCC unroll 4
        for (int k = 0; k < Taps; ++k) {
          weights[k] = Lanes::weight(at.weights + area.weights[k]);
          inputs[k] = area.inputs[k];
        }
        for (index_t y = top; y < top + together; ++y) {
          const std::byte* in = at.in + (y * planes.down.stride * planes.src_step.row) +
                                (area.columns.first * in_step);
          std::byte* out = at.out + (y * planes.dst_step.row) + (area.columns.first * out_step);
          for (const std::byte* const end = out + row_bytes; out != end;
               out += out_step, in = opaque(in + in_step)) {
            floats sum[]{start};
#pragma GCC unroll 4
            for (int k = 0; k < Taps; ++k)
              sum[0] = multiply_add(form.input(in, inputs[k]), weights[k], sum[0]);
            if (rarely(bounds.applies)) bounds(sum);
            form.write(out, sum[0]);
          }
        }
      }
    }
  }
}

template <class Lanes>
void sum_few_taps(const plane_set& planes, const Lanes& form) {
  for (index_t y = 0; y < planes.down.outputs;) {
    const tap_run down(planes.down, y);
    for (index_t x = 0; x < planes.across.outputs;) {
      const tap_run across(planes.across, x);
      sum_rectangle<few_taps>(planes, form, {planes, down, across});
      x = across.outputs.last;
    }
    y = down.outputs.last;
  }
}
