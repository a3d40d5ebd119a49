// The local layer's filter gradient: at each position, a matrix product whose sums run over the
// batch. A task owns some channels of one position.

template <class Dst>
class local_filter_gradient : local_filter_gradient_sizes {
  // Floats that one image's window takes.
  static constexpr checked window_floats(const local_geometry& g) {
    return g.pixels_read(1) * lesser(pitch_for(g.inputs), most_channels) + tall_column_tile;
  }

 public:
  static constexpr checked scratch_bytes(const conv_spec& spec) {
    const checked window = window_floats(local_geometry(spec.geometry));
    const checked carried = blocked_sums::totals_size(window * most_outputs, spec.geometry.input.n);
    return ((window * (most_outputs + most_images) + (most_images * most_outputs) + carried) * 4)
        .in_whole_cache_lines();
  }

  [[gnu::noinline]] static void launch(const filter_gradient_call& call, patch_mover read) {
    const local_filter_gradient job(call, read);
    run_tasks(call.workers, job.tasks_.count(), nanoseconds_of(*call.spec), job);
  }

  void run(index_t first, index_t last, std::byte* scratch) const {
    auto* const totals = reinterpret_cast<float*>(scratch);
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [group, y, x, slice, part] = at;
      const index_t channel = slice * most_channels;
      const index_t output = part * most_outputs;
      patch window = g_.inputs_of(y, {x, x + 1});
      window.c = (group * g_.inputs) + channel;
      window.channels = lesser(most_channels, g_.inputs - channel);
      const patch pixel{
          0, (group * g_.outputs) + output, y, x, lesser(most_outputs, g_.outputs - output), 1, 1};
      Dst* const to =
          static_cast<Dst*>(call_.filter) + g_.weight(group, {y, x}, channel, 0) + output;
      if (g_.input.n == 1) {
        write_one_image(window, pixel, totals, to);
        continue;
      }
      if (window.pixels() > 0) add_batch(window, pixel, totals);
      const index_t pitch = round_up(pixel.channels, lanes);
      write_each(window, pixel, to,
                 [=](index_t row, index_t o) { return load(totals + (row * pitch) + o); });
    }
  }

 private:
  local_filter_gradient(const filter_gradient_call& call, patch_mover read)
      : call_(call),
        read_(read),
        g_(call.spec->geometry),
        window_floats_(window_floats(g_).value()),
        tasks_{{g_.groups, g_.output.h, g_.output.w, divide_up(g_.inputs, most_channels),
                divide_up(g_.outputs, most_outputs)}} {}

  void add_batch(patch window, patch pixel, float* totals) const {
    float* const gradients = totals + (window_floats_ * most_outputs);
    float* const windows = gradients + (most_images * most_outputs);
    const index_t pitch = round_up(pixel.channels, lanes);
    const index_t rows = window.pixels() * pitch_for(window.channels);
    std::memset(totals, 0, static_cast<std::size_t>(4 * (rows + tall_column_tile) * pitch));
    blocked_sums blocks(totals, windows + (most_images * window_floats_), rows * pitch / lanes);
    for (index_t first = 0; first < g_.input.n; first += most_images) {
      const index_t count = lesser(most_images, g_.input.n - first);
      for (index_t i = 0; i < count; ++i) {
        window.n = pixel.n = first + i;
        read_(call_.src, window,
              {windows + (i * window_floats_), pitch_for(window.channels), window});
        read_(call_.dst_gradient, pixel, {gradients + (i * pitch), pitch, pixel});
      }
      blocks.make_room(count);
      add_outer_products(totals, windows, rows, window_floats_, gradients, pitch, count);
    }
    blocks.finish();
  }

  // It has no sums, so its products go straight to their places.
  void write_one_image(const patch& window, const patch& pixel, float* gradient, Dst* to) const {
    float* const inputs = gradient + most_outputs;
    if (window.pixels() > 0) {
      read_(call_.src, window, {inputs, pitch_for(window.channels), window});
      read_(call_.dst_gradient, pixel, {gradient, round_up(pixel.channels, lanes), pixel});
    }
    write_each(window, pixel, to, [=](index_t row, index_t o) {
      return multiply_add(splat(inputs[row]), load(gradient + o), floats{});
    });
  }

  // Taps that read the padding have a gradient of zero.
  template <class Totals>
  [[gnu::always_inline]] void write_each(const patch window, const patch pixel, Dst* to,
                                         const Totals totals) const {
    const local_geometry g = g_;
    const size2 corner{(pixel.y * g.stride.h) - g.pad.top - window.y,
                       (pixel.x * g.stride.w) - g.pad.left - window.x};
    for (index_t c = 0; c < window.channels; ++c) {
      for (index_t fy = 0; fy < g.window.h; ++fy) {
        for (index_t fx = 0; fx < g.window.w; ++fx, to += g.outputs) {
          const index_t y = corner.h + (g.flip ? g.window.h - 1 - fy : fy);
          const index_t x = corner.w + (g.flip ? g.window.w - 1 - fx : fx);
          const bool inside = y >= 0 && y < window.rows && x >= 0 && x < window.columns;
          const index_t row = (((y * window.columns) + x) * pitch_for(window.channels)) + c;
          index_t o = 0;
          for (; o + lanes <= pixel.channels; o += lanes)
            store(to + o, inside ? totals(row, o) : floats{});
          if (o < pixel.channels)
            store_first(to + o, inside ? totals(row, o) : floats{}, pixel.channels - o);
        }
      }
    }
  }

  const filter_gradient_call& call_;
  patch_mover read_;
  local_geometry g_;
  index_t window_floats_;
  task_grid<5> tasks_;
};
