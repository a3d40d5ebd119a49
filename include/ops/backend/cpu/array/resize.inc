// resize in two passes: along each row that is needed into a line of floats, and then between two
// such lines. Pixels that are only repeated are copied as they are.

struct resize_schedule {
  bool copies_pixels = false;
  bool blends_pixels = false;  // Those of at least a vector, one by one.
  bool picks_lanes = false;    // Shorter pixels, through a table of each element's source.
};

constexpr resize_schedule resize_method(const resize_spec& spec) {
  if (!spec.is_linear && spec.channels * spec.arrays[0].element_bytes >= 16)
    return {.copies_pixels = true};
  return {.blends_pixels = spec.channels >= lanes, .picks_lanes = spec.channels < lanes};
}

template <class Element, resize_schedule Schedule>
class resize_job {
  // A worker's scratch: a source and a weight for each element or pixel, then three lines.
  struct scratch_map {
    checked table;
    checked line;
    checked inputs;

    constexpr explicit scratch_map(const resize_spec& spec) {
      const resize_schedule method = resize_method(spec);
      const auto floats_of = [&](index_t pixels, index_t each) {
        return ((checked(pixels) * each + (2 * lanes)) * 4).in_whole_cache_lines();
      };
      table = floats_of(spec.across.outputs, method.picks_lanes ? spec.channels : 1);
      if (!method.copies_pixels) line = floats_of(spec.across.outputs, spec.channels);
      if (method.picks_lanes) inputs = floats_of(spec.across.inputs + 1, spec.channels);
    }
  };

 public:
  static constexpr array_entry entry(const resize_spec& spec) {
    const scratch_map map(spec);
    return {&launch, {0, ((map.table + map.line) * 2) + map.inputs}};
  }

  // A task is a row of the output.
  void run(index_t first, index_t last, std::byte* scratch) const {
    auto* const sources = reinterpret_cast<std::int32_t*>(scratch);
    auto* const weights = reinterpret_cast<float*>(scratch + map_.table.value());
    tabulate(sources, weights);
    float* const lines = weights + (map_.table.value() / 4);
    const index_t line_floats = map_.line.value() / 4;
    const index_t count = spec_.across.outputs * spec_.channels;
    index_t held[2]{-1, -1};  // The input rows in the lines for even and for odd ones.
    for (index_t task = first; task < last; ++task) {
      const auto [top, weight] = spec_.down.source_of(task % spec_.down.outputs);
      const index_t row = (task / spec_.down.outputs * spec_.down.inputs) + top;
      Element* const to = reinterpret_cast<Element*>(data_[0]) + (task * count);
      if (Schedule.copies_pixels && method_.copies_pixels) {
        copy_pixels(input_row(row), sources, to);
        continue;
      }
      const bool blends = spec_.is_linear && weight != 0;
      for (index_t each = row; each <= row + (blends ? 1 : 0); ++each) {
        if (std::exchange(held[each % 2], each) == each) continue;
        resize_row(input_row(each), sources, weights, lines + (each % 2 * line_floats),
                   lines + (2 * line_floats));
      }
      const float* const above = lines + (row % 2 * line_floats);
      const float* const below = lines + ((row + 1) % 2 * line_floats);
      for (index_t i = 0; i < count; i += lanes) {
        const floats v =
            blends ? blend(load(above + i), load(below + i), splat(weight)) : load(above + i);
        i + lanes <= count ? store(to + i, narrowed(v))
                           : store_first(to + i, narrowed(v), count - i);
      }
    }
  }

 private:
  explicit resize_job(const array_call& call)
      : spec_(call.spec_as<resize_spec>()),
        data_(call.data),
        method_(resize_method(spec_)),
        map_(spec_) {}

  static errc launch(const array_call& call) {
    const resize_job job(call);
    run_tasks(call.workers, job.spec_.images * job.spec_.down.outputs,
              job.spec_.arrays[0].bytes / 16, job);
    return errc::ok;
  }

  static floats blend(floats a, floats b, floats weight) {
    return rounded_product(a, 1 - weight) + rounded_product(b, weight);
  }
  static floats widened(const Element* from, index_t count) {
    return __builtin_convertvector(count >= lanes ? load(from) : load_first(from, count), floats);
  }
  static vector_of<Element> narrowed(floats v) {
    if constexpr (std::is_integral_v<Element>) {
      return round_to_ints(v);
    } else {
      return v;
    }
  }

  [[nodiscard]] const Element* input_row(index_t row) const {
    return reinterpret_cast<const Element*>(data_[1]) +
           (row * spec_.across.inputs * spec_.channels);
  }

  // Entries past the last repeat it, to fill its vector.
  void tabulate(std::int32_t* sources, float* weights) const {
    const index_t each = method_.picks_lanes ? spec_.channels : 1;
    for (index_t x = 0; x < spec_.across.outputs; ++x) {
      const auto [left, weight] = spec_.across.source_of(x);
      for (index_t c = 0; c < each; ++c) {
        *sources++ = static_cast<std::int32_t>((left * each) + c);
        *weights++ = spec_.is_linear ? weight : 0;
      }
    }
    for (int i = 0; i < lanes; ++i) {
      sources[i] = sources[-1];
      weights[i] = 0;
    }
  }

  void copy_pixels(const Element* from, const std::int32_t* sources, Element* to) const {
    const index_t bytes = spec_.channels * index_t{sizeof(Element)};
    auto* const pixels = reinterpret_cast<std::byte*>(const_cast<Element*>(from));
    for (index_t x = 0, count = 0; x < spec_.across.outputs; x += count) {
      for (count = 1; x + count < spec_.across.outputs && sources[x + count] == sources[x];)
        ++count;
      copy_runs({pixels + (sources[x] * bytes), 0},
                {reinterpret_cast<std::byte*>(to) + (x * bytes), bytes}, bytes, count);
    }
  }

  void resize_row(const Element* from, [[maybe_unused]] const std::int32_t* sources,
                  [[maybe_unused]] const float* weights, float* line, float* inputs) const {
    const index_t channels = spec_.channels;
    if (Schedule.picks_lanes && method_.picks_lanes) {
      const index_t count = spec_.across.inputs * channels;
      for (index_t i = 0; i < count + channels + lanes; i += lanes)
        store(inputs + i, i < count ? widened(from + i, count - i) : floats{});
      for (index_t i = 0; i < spec_.across.outputs * channels; i += lanes) {
        const floats weight = load(weights + i);
        const floats left = pick(inputs, sources + i);
        store(line + i, lanes_where(weight == 0, left,
                                    blend(left, pick(inputs + channels, sources + i), weight)));
      }
    } else if constexpr (Schedule.blends_pixels) {
      for (index_t x = 0; x < spec_.across.outputs; ++x, line += channels) {
        const Element* const left = from + (sources[x] * channels);
        for (index_t c = 0; c < channels; c += lanes) {
          const floats v = widened(left + c, channels - c);
          store(line + c, weights[x] == 0 ? v
                                          : blend(v, widened(left + channels + c, channels - c),
                                                  splat(weights[x])));
        }
      }
    }
  }

  // When it enlarges, the sources of a vector mostly lie within one.
  [[nodiscard]] floats pick(const float* inputs, const std::int32_t* sources) const {
    const auto slack = static_cast<std::int32_t>(spec_.channels - 1);
    const auto least = static_cast<std::int32_t>(greater(sources[0] - slack, 0));
    if (sources[lanes - 1] + slack - least < lanes)
      return permute(load(inputs + least), load(sources) - least);
    floats v{};
    for (int i = 0; i < lanes; ++i) v[i] = inputs[sources[i]];
    return v;
  }

  const resize_spec& spec_;
  std::byte* const* data_;
  resize_schedule method_;
  scratch_map map_;
};

template <class Dtype>
constexpr resize_schedule choose(target /*isa*/, resize_op<Dtype> /*operator*/,
                                 const resize_spec& spec) {
  return resize_method(spec);
}

template <class Dtype, class Schedule>
constexpr array_entry array_entry_of(target /*isa*/, resize_op<Dtype> /*operator*/,
                                     Schedule /*held*/, const resize_spec& spec) {
  return resize_job<storage_t<Dtype>,
                    schedule_or<Schedule>(resize_schedule{true, true, true})>::entry(spec);
}
