// The local layer's data gradient. Each input gathers from the outputs that read it, so that no two
// tasks add to one element. Lanes are output channels, and a few images share each weight.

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
      is_long_ ? gather_each<true>(read, gradients, inputs, group, sums)
               : gather_each<false>(read, gradients, inputs, group, sums);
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

  template <bool IsLong>
  [[gnu::noinline]] void gather_each(const patch read, const float* const (&gradients)[images],
                                     const patch inputs, index_t group, float* sums) const {
    const index_t pitch = round_up(inputs.channels, lanes);
    for (index_t x = 0; x < inputs.columns; ++x) {
      for (index_t c = 0; c < inputs.channels; ++c) {
        gather<IsLong>(read, gradients, {0, inputs.c + c, inputs.y, inputs.x + x}, group,
                       sums + (x * pitch) + c);
      }
    }
  }

  template <bool IsLong>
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
      if (!IsLong || ++terms % product_block_terms != 0) return;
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
      out[i * image_sums] = fold_lanes(IsLong ? carried[i] + sums[i] : sums[i], 1, lanes)[0];
  }

  const conv_call& call_;
  const conv_io& io_;
  local_geometry g_;
  index_t pitch_;
  index_t staged_each_;
  bool is_long_;  // A lane may sum more than one block.
  task_grid<5> tasks_;
};
