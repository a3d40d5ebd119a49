// Depthwise on rows that are too short for a tile, in NHWC. It takes one output at a time, and its
// sums are several vectors of channels.

// The taps of one output that are no padding, and where the first of them reads.
struct pixel_window {
  interval rows;
  interval columns;
  size2 origin;

  pixel_window(const window_axis& down, const window_axis& across, index_t y, index_t x)
      : origin(down.origin + (y * down.stride), across.origin + (x * across.stride)) {
    rows = steps_inside(origin.h, down.dilation, down.taps, down.inputs);
    columns = steps_inside(origin.w, across.dilation, across.taps, across.inputs);
  }
};

template <class Element>
[[gnu::always_inline]] inline void sum_pixel(const plane_set& planes, const pixel_window& window,
                                             Element* out) {
  const index_t row_step = planes.down.dilation * planes.src_step.row;
  const index_t column_step = planes.across.dilation * planes.src_step.pixel;
  const index_t group_step = planes.weights_step;
  const std::byte* const first_in =
      planes.src + (window.origin.h * planes.src_step.row) + (window.rows.first * row_step) +
      (window.origin.w * planes.src_step.pixel) + (window.columns.first * column_step);
  const std::byte* const first_weights = planes.weights + (window.rows.first * planes.tap_step.h) +
                                         (window.columns.first * planes.tap_step.w);
  const index_t last = (planes.channels / lanes) - pixel_tile;
  for (index_t next = 0; next < last + pixel_tile; next += pixel_tile) {
    const index_t v = lesser(next, last);
    floats sums[pixel_tile];
#pragma GCC unroll 4
    for (int i = 0; i < pixel_tile; ++i)
      sums[i] = load_as<floats>(planes.starts + ((v + i) * lanes));
    for (index_t r = 0; r < window.rows.size(); ++r) {
      const std::byte* in = first_in + (r * row_step) + (v * lanes * index_t{sizeof(Element)});
      const std::byte* weights = first_weights + (r * planes.tap_step.h) + (v * group_step);
      for (index_t left = window.columns.size(); left > 0;
           --left, in += column_step, weights = opaque(weights + planes.tap_step.w)) {
#pragma GCC unroll 4
        for (int i = 0; i < pixel_tile; ++i) {
          sums[i] = multiply_add(load(reinterpret_cast<const Element*>(in) + (i * lanes)),
                                 load_as<floats>(weights + (i * group_step)), sums[i]);
        }
      }
    }
    planes.bounds(sums);
#pragma GCC unroll 4
    for (int i = 0; i < pixel_tile; ++i) store_computed(out + ((v + i) * lanes), sums[i]);
  }
}

// Covers the whole vectors of one plane, which has at least `pixel_tile` of them.
template <class Element>
[[gnu::noinline]] void sum_pixels(const plane_set planes) {
  for (index_t y = 0; y < planes.down.outputs; ++y) {
    for (index_t x = 0; x < planes.across.outputs; ++x) {
      std::byte* const out = planes.dst + (y * planes.dst_step.row) + (x * planes.dst_step.pixel);
      sum_pixel(planes, {planes.down, planes.across, y, x}, reinterpret_cast<Element*>(out));
    }
  }
}
