// The data gradient of a 3x3 window at stride 2, a whole row at a time. Passes for each parity of
// a pixel would write every cache line twice. Here outputs take the outer two taps and the middle
// one by turns, and each input is loaded once for a row.

constexpr bool is_doubled_3x3(const window_axes& axes) {
  return axes.spread == 2 && axes.down.taps == 3 && axes.across.taps == 3 &&
         axes.down.dilation == 1 && axes.across.dilation == 1;
}

// Of the `Lines` rows of the window that meet an input, the second is two below the first.
template <int Lines, class Lanes>
[[gnu::noinline]] void sum_doubled_row(const plane_set& planes, const Lanes& given,
                                       const tile_place& at) {
  const Lanes form = given;
  const window_axis& across = planes.across;  // Its inputs count the zeros between them too.
  const index_t in_step = planes.src_step.pixel;
  const index_t out_step = planes.dst_step.pixel;
  const index_t line_step = planes.src_step.row;
  const auto weight = [&](index_t line, index_t tap) {
    return Lanes::weight(at.weights + (2 * line * planes.tap_step.h) + (tap * planes.tap_step.w));
  };
  const auto sum_edge = [&](index_t x) {
    floats sum{};
    for (index_t tap = (across.origin + x) & 1; tap < 3; tap += 2) {
      const index_t place = across.origin + x + tap;
      for (int line = 0; line < Lines && place >= 0 && place < across.inputs; ++line) {
        sum = multiply_add(form.input(at.in + (place / 2 * in_step), line * line_step),
                           weight(line, tap), sum);
      }
    }
    form.write(at.out + (x * out_step), sum);
  };

  const index_t first = lesser(greater(-across.origin, across.origin & 1), across.outputs);
  const index_t pairs = lesser(across.outputs - first, across.inputs - across.origin - first) / 2;
  index_t x = 0;
  for (; x < first; ++x) sum_edge(x);
  if (Lines > 0 && pairs > 0) {
    const std::byte* in = at.in + ((across.origin + first) / 2 * in_step);
    floats weights[2][3];
    floats before[2];
#pragma GCC unroll 2
    for (int line = 0; line < Lines; ++line) {
      before[line] = form.input(in, line * line_step);
#pragma GCC unroll 3
      for (int tap = 0; tap < 3; ++tap) weights[line][tap] = weight(line, tap);
    }
    std::byte* out = at.out + (x * out_step);
    for (index_t left = pairs; left > 0; --left, out += 2 * out_step) {
      in += in_step;
      floats outer{};
      floats middle{};
#pragma GCC unroll 2
      for (int line = 0; line < Lines; ++line) {
        const floats next = form.input(in, line * line_step);
        outer = multiply_add(before[line], weights[line][0], outer);
        outer = multiply_add(next, weights[line][2], outer);
        middle = multiply_add(next, weights[line][1], middle);
        before[line] = next;
      }
      form.write(out, outer);
      form.write(out + out_step, middle);
    }
    x += 2 * pairs;
  }
  for (; x < across.outputs; ++x) sum_edge(x);
}

template <class Lanes>
void sum_doubled_rows(const plane_set& planes, const Lanes& form) {
  const index_t vectors = form.vectors(planes);
  tile_place plane = planes.first_plane();
  for (index_t p = 0; p < planes.count; ++p, planes.next_plane(vectors, plane)) {
    for (index_t y = 0; y < planes.down.outputs; ++y) {
      const index_t top = planes.down.origin + y;
      const index_t tap = greater(-top, top & 1);
      const index_t reach = lesser(3, planes.down.inputs - top) - tap;
      for (index_t v = 0; v < vectors; ++v) {
        tile_place at = plane;
        form.enter_vector(planes, v, at);
        at.out += y * planes.dst_step.row;
        if (reach <= 0) {
          sum_doubled_row<0>(planes, form, at);
          continue;
        }
        at.in += (top + tap) / 2 * planes.src_step.row;
        at.weights += tap * planes.tap_step.h;
        (reach == 3 ? sum_doubled_row<2, Lanes> : sum_doubled_row<1, Lanes>)(planes, form, at);
      }
    }
  }
}
