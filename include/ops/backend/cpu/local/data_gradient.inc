// The local layer's data gradient. A task owns a part of one input row, and visits the outputs that
// read it. Lanes are output channels, and a few images share each weight.

// Lane i of the result is the sum of all lanes of `v[i]`.
template <int Run = 1>
[[gnu::always_inline]] inline floats sum_of_each(floats (&v)[lanes]) {
  if constexpr (Run == lanes) {
    return v[0];
  } else {
#pragma GCC unroll 8
    for (int i = 0; i < lanes; i += 2 * Run) {
      auto even = as<words>(v[i]);
      auto odd = as<words>(v[i + Run]);
      exchange<Run>(even, odd, std::make_integer_sequence<int, lanes>{});
      v[i] = as<floats>(even) + as<floats>(odd);
    }
    return sum_of_each<2 * Run>(v);
  }
}

template <class Element>
class local_data_gradient : local_data_gradient_sizes {
  static constexpr index_t image_sums = most_columns * most_channels;

  // The outputs along one axis whose windows reach some inputs.
  static interval readers(interval inputs, index_t taps, index_t stride, index_t pad,
                          index_t outputs) {
    const index_t first = bounded(ceil_divide(inputs.first + pad - taps + 1, stride), 0, outputs);
    return {first, bounded(((inputs.last - 1 + pad) / stride) + 1, first, outputs)};
  }
  static constexpr checked staged_floats(const local_geometry& g) {
    return checked(lesser(divide_up(g.window.h, g.stride.h), g.output.h)) *
           lesser(divide_up(most_columns + g.window.w, g.stride.w), g.output.w) *
           round_up(g.outputs, lanes);
  }

 public:
  static constexpr checked scratch_bytes(const conv_spec& spec) {
    const checked each = staged_floats(local_geometry(spec.geometry)) + image_sums;
    return (each * (4 * images)).in_whole_cache_lines();
  }

  [[gnu::noinline]] static void launch(const conv_call& call, const conv_io& io) {
    const local_data_gradient job(call, io);
    run_tasks(call.workers, job.tasks_.count(), nanoseconds_of(*call.spec), job);
  }

  void run(index_t first, index_t last, std::byte* scratch) const {
    auto* const sums = reinterpret_cast<float*>(scratch);
    float* const staged = sums + (images * image_sums);
    for (index_t task = first; task < last; ++task) {
      const auto [group, y, band, slice, batch] = tasks_.position(task);
      const interval xs{band * most_columns, lesser((band + 1) * most_columns, g_.input.w)};
      const interval channels{slice * most_channels,
                              lesser((slice + 1) * most_channels, g_.inputs)};
      const index_t count = lesser(images, g_.input.n - (batch * images));
      const interval rows = readers({y, y + 1}, g_.window.h, g_.stride.h, g_.pad.top, g_.output.h);
      const interval columns = readers(xs, g_.window.w, g_.stride.w, g_.pad.left, g_.output.w);
      patch read{0,          group * g_.outputs, rows.first,    columns.first,
                 g_.outputs, rows.size(),        columns.size()};
      const float* gradients[images];
      for (index_t i = 0; i < images; ++i) {
        gradients[i] = staged + (lesser(i, count - 1) * staged_each_);
        read.n = (batch * images) + i;
        if (i < count && read.pixels() > 0) {
          io_.read_src(call_.src, read, {staged + (i * staged_each_), pitch_, read});
        }
      }
      const index_t pitch = round_up(channels.size(), lanes);
      const patch inputs{0, channels.first, y, xs.first, channels.size(), 1, xs.size()};
      is_long_
          ? gather_each(read, gradients, inputs, group, sums)
          : scatter_each(read, {gradients, static_cast<std::size_t>(count)}, inputs, group, sums);
      for (index_t i = 0; i < count; ++i) {
        io_.finish(call_, io_,
                   {(batch * images) + i, (group * g_.inputs) + channels.first, y, xs.first,
                    channels.size(), 1, xs.size()},
                   sums + (i * image_sums), pitch);
      }
    }
  }

 private:
  local_data_gradient(const conv_call& call, const conv_io& io)
      : call_(call),
        io_(io),
        g_(call.spec->geometry),
        pitch_(round_up(g_.outputs, lanes)),
        staged_each_(staged_floats(g_).value()),
        is_long_(g_.taps() * (pitch_ / lanes) > product_block_terms),
        tasks_{{g_.groups, g_.input.h, divide_up(g_.input.w, most_columns),
                divide_up(g_.inputs, most_channels), divide_up(g_.input.n, images)}} {}

  // Output by output, since the weights of a row of taps are adjacent.
  [[gnu::noinline]] void scatter_each(const patch read, std::span<const float* const> gradients,
                                      const patch inputs, index_t group, float* sums) const {
    const index_t pitch = round_up(inputs.channels, lanes);
    for (index_t i = 0; i < std::ssize(gradients); ++i)
      std::memset(sums + (i * image_sums), 0, static_cast<std::size_t>(4 * inputs.columns * pitch));
    const index_t position = g_.inputs * g_.taps() * g_.outputs;
    index_t pixel = 0;
    for (index_t y = read.y; y < read.y + read.rows; ++y) {
      const index_t down = inputs.y + g_.pad.top - (y * g_.stride.h);
      for (index_t x = read.x; x < read.x + read.columns; ++x, pixel += pitch_) {
        const index_t left = (x * g_.stride.w) - g_.pad.left - inputs.x;
        const interval taps = steps_inside(left, 1, g_.window.w, inputs.columns);
        for (index_t c = 0; c < inputs.channels; c += lanes) {
          for (index_t across = taps.first; across < taps.last; ++across) {
            const size2 tap = g_.flip ? size2(g_.window.h - 1 - down, g_.window.w - 1 - across)
                                      : size2(down, across);
            const Element* const weights = reinterpret_cast<const Element*>(call_.filter) +
                                           g_.weight(group, {y, x}, inputs.c + c, tap);
            float* to = sums + ((left + across) * pitch) + c;
            index_t ahead = x + 1 < read.x + read.columns ? position : 0;
            for (const float* const image : gradients) {
              const floats v = products_of(weights, inputs.channels - c, image + pixel, ahead);
              store(to, load(to) + v);
              to += image_sums;
              ahead = 0;
            }
          }
        }
      }
    }
  }

  // Of one tap, for a vector of input channels. It fetches the weights that lie `ahead`.
  [[gnu::always_inline]] floats products_of(const Element* weights, index_t channels,
                                            const float* gradient, index_t ahead) const {
    const index_t step = g_.taps() * g_.outputs;
    floats sums[lanes]{};
    index_t o = 0;
    for (; o + lanes <= g_.outputs; o += lanes) {
      const floats factor = load(gradient + o);
      const Element* from = weights + o;
#pragma GCC unroll 16
      for (int c = 0; c < lanes; ++c) {
        if (c >= channels) break;
        __builtin_prefetch(from + ahead);
        sums[c] = multiply_add(load(from), factor, sums[c]);
        from = opaque(from + (c + 1 < channels ? step : 0));
      }
    }
    if (const index_t rest = g_.outputs - o; rest > 0) {
      const floats factor = load_first(gradient + o, rest);
      floats last[lanes]{};
      for (index_t c = 0; c < lesser(channels, lanes); ++c)
        last[c] = load_first(weights + (c * step) + o, rest);
#pragma GCC unroll 16
      for (int c = 0; c < lanes; ++c) sums[c] = multiply_add(last[c], factor, sums[c]);
    }
    return sum_of_each(sums);
  }

  // Input by input, for sums that need compensation.
  [[gnu::noinline]] void gather_each(const patch read, const float* const (&gradients)[images],
                                     const patch inputs, index_t group, float* sums) const {
    const index_t pitch = round_up(inputs.channels, lanes);
    for (index_t x = 0; x < inputs.columns; ++x) {
      for (index_t c = 0; c < inputs.channels; ++c) {
        gather(read, gradients, {0, inputs.c + c, inputs.y, inputs.x + x}, group,
               sums + (x * pitch) + c);
      }
    }
  }

  [[gnu::always_inline]] void gather(const patch& read, const float* const (&gradients)[images],
                                     const shape& at, index_t group, float* out) const {
    const interval columns =
        readers({at.w, at.w + 1}, g_.window.w, g_.stride.w, g_.pad.left, g_.output.w);
    const index_t whole = g_.outputs / lanes * lanes;
    const mask rest = mask_of(lane_bits(0, g_.outputs - whole));
    floats sums[images]{};
    floats carried[images]{};
    index_t terms = 0;
    const auto count_term = [&] {
      if (++terms % product_block_terms != 0) return;
#pragma GCC unroll 4
      for (int i = 0; i < images; ++i) carry(carried[i], sums[i]);
    };
    for (index_t y = read.y; y < read.y + read.rows; ++y) {
      for (index_t x = columns.first; x < columns.last; ++x) {
        size2 tap{at.h + g_.pad.top - (y * g_.stride.h), at.w + g_.pad.left - (x * g_.stride.w)};
        if (g_.flip) tap = {g_.window.h - 1 - tap.h, g_.window.w - 1 - tap.w};
        const Element* const weights =
            reinterpret_cast<const Element*>(call_.filter) + g_.weight(group, {y, x}, at.c, tap);
        const index_t pixel = (((y - read.y) * read.columns) + x - read.x) * pitch_;
        for (index_t o = 0; o < whole; o += lanes) {
          const floats factor = load(weights + o);
#pragma GCC unroll 4
          for (int i = 0; i < images; ++i) {
            sums[i] = multiply_add(load(gradients[i] + pixel + o), factor, sums[i]);
          }
          count_term();
        }
        if (whole == g_.outputs) continue;
        const floats factor = load_first(weights + whole, g_.outputs - whole);
#pragma GCC unroll 4
        for (int i = 0; i < images; ++i) {
          sums[i] = multiply_add(load_masked(gradients[i] + pixel + whole, rest), factor, sums[i]);
        }
        count_term();
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < images; ++i)
      out[i * image_sums] = fold_lanes(carried[i] + sums[i], 1, lanes)[0];
  }

  const conv_call& call_;
  const conv_io& io_;
  local_geometry g_;
  index_t pitch_;
  index_t staged_each_;
  bool is_long_;  // A lane may sum more than one block.
  task_grid<5> tasks_;
};
