// The compact depthwise: one tile along rows, whose lanes are channels.

// `Taps` and `Stride` are along rows, and 0 unless the kernel's type fixes them.
template <int Taps, int Stride, bool IsNonlinear>
class compact_depthwise {
 public:
  static constexpr void describe(conv_spec& spec) {
    spec.is_compact = true;
    spec.table_bytes = channel_table::bytes(spec);
    spec.filter_bytes =
        checked(divide_up(spec.filter.outputs, lanes)) * spec.geometry.taps() * vector_bytes;
    spec.pack = &pack;
    spec.run = &launch;
  }

  // A task is a row of one run of channels.
  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    const shape& size = call_.dst.size;
    const index_t run = call_.dst.channel_run();
    for (auto at = tasks_.position(first); first < last; ++first, tasks_.advance(at)) {
      const auto [n, plane, y] = at;
      const patch row{n, plane * run, y, 0, lesser(run, size.c - (plane * run)), 1, size.w};
      for (index_t c = row.c; c < row.c + row.channels; c += lanes)
        sum_row({n, c, y, 0, lesser(lanes, size.c - c), 1, size.w});
      finish_compact<IsNonlinear>(call_, row);
    }
  }

 private:
  static constexpr bool has_window = Taps > 0 && Taps <= 7 && Stride > 0 && Stride <= 2;

  struct whole_reader {
    static floats weight(const void* from) { return load_as<floats>(from); }
    static floats input(const std::byte* from, index_t offset) {
      return load_as<floats>(from + offset);
    }
  };

  static void pack(const conv_spec& spec, const plain_weights& given, std::byte* table,
                   std::byte* filter) {
    pack_table<f32, f32>(spec, given, table);
    const index_t taps = spec.geometry.taps();
    for (index_t c = 0; c < spec.filter.outputs; ++c) {
      for (index_t tap = 0; tap < taps; ++tap) {
        // In every format a window's rows follow each other.
        reinterpret_cast<float*>(filter)[(((c / lanes * taps) + tap) * lanes) + (c % lanes)] =
            static_cast<const float*>(
                given.filter)[given.position(c, 0, 0, spec.geometry.flip ? taps - 1 - tap : tap)];
      }
    }
  }

  static status launch(const conv_call& call) {
    const compact_depthwise job(call);
    run_tasks(call.workers, job.tasks_.count(), nanoseconds_of(*call.spec), job);
    return {};
  }

  explicit compact_depthwise(const conv_call& call)
      : call_(call),
        axes_(*call.spec),
        table_(call),
        multiplier_(call.spec->geometry.group_outputs()),
        tasks_{{call.dst.size.n, call.dst.channels_last ? 1 : call.dst.planes(), call.dst.size.h}} {
  }

  template <int Count, int Step, class Reader>
  [[gnu::always_inline]] void add_lines(floats (&sums)[compact_tile], const Reader& reader,
                                        index_t lines, tile_line line) const {
    constexpr int none_sure = 32;
    for (; lines > 0; --lines) {
      slide<float_products, 0, Count, Step, none_sure, none_sure>(sums, sums, reader, line);
      pin_each(sums);
      line.in += 4 * axes_.down.dilation * call_.src.step.row;
      line.weights += axes_.across.taps * vector_bytes;
    }
  }

  [[gnu::noinline]] void sum_row(patch part) const {
    const window_axis& down = axes_.down;
    const window_axis& across = axes_.across;
    const index_t top = down.origin + (part.y * down.stride);
    const interval rows = steps_inside(top, down.dilation, down.taps, down.inputs);
    const index_t input = multiplier_ == 1 ? part.c : part.c / multiplier_;
    const index_t pixel = 4 * call_.src.step.pixel;
    const index_t line_weights = across.taps * vector_bytes;
    const auto* const in = reinterpret_cast<const std::byte*>(
        call_.src.at<float>(part.n, input, top + (rows.first * down.dilation), 0));
    const std::byte* const weights =
        call_.filter + (((part.c / lanes * down.taps) + rows.first) * line_weights);
    const bool is_usual =
        has_window && across.dilation == 1 && multiplier_ == 1 && part.channels == lanes;

    // Else a permute picks each lane's input out of a masked load.
    typename picked_pixels<lanes>::picking_reader picking{};
    if (!is_usual) {
      for (index_t i = 0; i < part.channels; ++i)
        picking.sources[i] = static_cast<std::int32_t>(((part.c + i) / multiplier_) - input);
      picking.chosen = mask_of(lane_bits(0, picking.sources[part.channels - 1] + 1));
    }

    for (; part.x < across.outputs; part.x += compact_tile) {
      part.columns = lesser(compact_tile, across.outputs - part.x);
      floats sums[compact_tile];
#pragma GCC unroll 16
      for (floats& sum : sums) sum = load_as<floats>(table_.starts() + part.c);
      const index_t left = across.origin + (part.x * across.stride);
      if constexpr (has_window) {
        if (is_usual) {
          const index_t inputs = ((part.columns - 1) * Stride) + Taps;
          add_lines<Taps, Stride>(
              sums, whole_reader{}, rows.size(),
              {in + (left * pixel), pixel, weights, vector_bytes,
               bits_of({bounded(-left, 0, inputs), bounded(across.inputs - left, 0, inputs)})});
        }
      }
      for (index_t tap = 0; !is_usual && tap < across.taps; ++tap) {
        const index_t first = left + (tap * across.dilation);
        add_lines<1, 1>(
            sums, picking, rows.size(),
            {in + (first * pixel), across.stride * pixel, weights + (tap * vector_bytes), 0,
             bits_of(steps_inside(first, across.stride, part.columns, across.inputs))});
      }
      floats done[compact_tile];
#pragma GCC unroll 16
      for (int i = 0; i < compact_tile; ++i) done[i] = sums[i];
      store_compact(call_, part, done);
    }
  }

  const conv_call& call_;
  window_axes axes_;
  channel_table table_;
  index_t multiplier_;
  task_grid<3> tasks_;
};
