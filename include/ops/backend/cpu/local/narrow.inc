// The local layer with less than a vector of outputs per group. A vector then holds the weights of
// several taps of one window row, and a permute gives each of them its input.

template <class Element>
class narrow_local {
  static constexpr index_t most_positions = 64;

 public:
  static checked scratch_bytes(const conv_spec& spec) {
    const checked inputs = local_geometry(spec.geometry).pixels_read(most_positions) + lanes;
    return ((inputs + (most_positions * lanes)) * 4).in_whole_cache_lines();
  }

  [[gnu::noinline]] static void launch(const conv_call& call, const conv_io& io) {
    const narrow_local job(call, io);
    run_tasks(call.crew, job.tasks_.count(), nanoseconds_of(*call.spec) * lanes, job);
  }

  // The images come last, so that they find the weights in cache.
  void run(index_t first, index_t last, std::byte* scratch) const {
    auto* const sums = reinterpret_cast<floats*>(scratch);
    auto* const inputs = reinterpret_cast<float*>(sums + most_positions);
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [group, y, band, n] = at;
      const interval xs{band * most_positions, lesser((band + 1) * most_positions, g_.output.w)};
      std::memset(scratch, 0, static_cast<std::size_t>(xs.size() * vector_bytes));
      patch read = g_.inputs_of(y, xs);
      read.n = n;
      read.channels = 1;
      for (index_t c = 0; c < g_.inputs && read.pixels() > 0; ++c) {
        read.c = (group * g_.inputs) + c;
        io_.read_src(call_.src, read, {inputs, 1, read});
        for (index_t x = xs.first; x < xs.last; ++x) {
          sums[x - xs.first] += window_sum(read, inputs, g_.weight(group, {y, x}, c, 0), y, x);
        }
      }
      const auto bias = load_as<floats>(channel_table(call_).starts() + (group * g_.outputs));
      for (index_t i = 0; i < xs.size(); ++i)
        sums[i] = fold_lanes(sums[i], g_.outputs, taps_) + bias;
      io_.finish(call_, io_, {n, group * g_.outputs, y, xs.first, g_.outputs, 1, xs.size()}, sums,
                 lanes);
    }
  }

 private:
  narrow_local(const conv_call& call, const conv_io& io)
      : call_(call),
        io_(io),
        g_(call.spec->geometry),
        taps_(static_cast<index_t>(std::bit_floor(static_cast<std::size_t>(lanes / g_.outputs)))),
        tasks_{{g_.groups, g_.output.h, divide_up(g_.output.w, most_positions), g_.input.n}} {
    for (index_t l = 0; l < taps_ * g_.outputs; ++l) {
      const index_t tap = l / g_.outputs;
      sources_[l] = static_cast<std::int32_t>(g_.flip ? taps_ - 1 - tap : tap);
    }
  }

  [[nodiscard, gnu::always_inline]] floats window_sum(const patch& read, const float* inputs,
                                                      index_t first_weight, index_t y,
                                                      index_t x) const {
    const clipped_window rows = g_.rows_of(y);
    const clipped_window columns = g_.columns_of(x);
    const index_t row_weights = g_.window.w * g_.outputs;
    const index_t count = columns.inputs.size();
    const index_t lowest_tap = g_.flip ? columns.first_tap + 1 - count : columns.first_tap;
    floats sum{};
    for (index_t done = 0; done < count; done += taps_) {
      const index_t taps = lesser(taps_, count - done);
      // Flipped, the taps read from right to left, and end at the vector's lane `taps_`.
      const float* in =
          inputs + columns.inputs.first - read.x + (g_.flip ? count - done - taps_ : done);
      const mask chosen = mask_of(g_.flip ? lane_bits(taps_ - taps, taps_) : lane_bits(0, taps));
      const Element* weights = reinterpret_cast<const Element*>(call_.filter) + first_weight +
                               (rows.first_tap * row_weights) + ((lowest_tap + done) * g_.outputs);
      for (index_t r = 0; r < read.rows; ++r) {
        sum = multiply_add(permute(load_masked(in, chosen), sources_),
                           load_first(weights, taps * g_.outputs), sum);
        in += read.columns;
        weights += rows.tap_step * row_weights;
      }
    }
    return sum;
  }

  const conv_call& call_;
  const conv_io& io_;
  local_geometry g_;
  index_t taps_;  // In a vector.
  task_grid<4> tasks_;
  ints sources_{};
};
