// One row of a frame as lines of levels at the output's width. A lane holds two neighbouring taps
// as int16. Both are converted and clamped, and one paired product then blends them.

// How a vector of outputs finds a pair of taps. Windows are loaded from the row: 16 bytes for four
// lanes where the taps lie so close, and else 4 bytes for each lane. A shuffle picks from those.
struct tap_picks {
  words places[3];  // Of each sample in its window. It goes to the upper byte of its int16.
  words weights;
  std::int32_t starts[3][lanes];  // Of each window's loads.
};

using int16s = elements_of<std::int16_t>;

template <class Vector, int LoadBytes>
[[gnu::always_inline]] inline Vector load_windows(const std::uint8_t* row,
                                                  const std::int32_t* starts) {
  if constexpr (sizeof(Vector) > piece_bytes) {
    using half = typename vector_with<std::uint32_t, sizeof(Vector) / 2>::type;
    const auto low = load_windows<half, LoadBytes>(row, starts);
    const auto high = load_windows<half, LoadBytes>(row, starts + (sizeof(half) / 4));
    if constexpr (sizeof(half) == piece_bytes) {
      return __builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7);
    } else {
      return __builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14,
                                     15);
    }
  } else if constexpr (LoadBytes == piece_bytes) {
    return load_as<Vector>(row + starts[0]);
  } else {
    return Vector{load_as<std::uint32_t>(row + starts[0]), load_as<std::uint32_t>(row + starts[1]),
                  load_as<std::uint32_t>(row + starts[2]), load_as<std::uint32_t>(row + starts[3])};
  }
}

template <pixel_reading Reading>
class line_reader {
  // Planes have a window each. Packed pixels have one for each of the two taps.
  static constexpr bool is_packed = Reading >= pixel_reading::packed_yuv;
  static constexpr int samples = Reading == pixel_reading::luma ? 1 : 3;
  static constexpr int windows = Reading == pixel_reading::three_planes ? 3 : lesser(samples, 2);
  static constexpr int window_of(int sample, int tap) {
    return is_packed ? tap : static_cast<int>(lesser(sample, windows - 1));
  }

 public:
  static constexpr int levels = levels_in(Reading);

  line_reader(const preprocess_call& call, tap_picks* table)
      : call_(call),
        table_(table),
        vectors_(divide_up(call.geometry.across.outputs, lanes)),
        passes_(divide_up(call.geometry.across.most_taps(call.spec.problem.sampling), 2)),
        keeps_width_(call.geometry.across.inputs == call.geometry.across.outputs) {
    for (int i = 0; i < windows; ++i) {
      row_bytes_[i] = static_cast<std::int32_t>(
          bytes_in_row(call.spec.format, is_packed ? 0 : i, call.spec.problem.frame.w));
    }
    has_close_taps_ = tabulate(piece_bytes);
    if (!has_close_taps_) tabulate(4);
  }

  // Each vector of outputs has its levels side by side. It fetches row `next_y` meanwhile, because
  // the processor does not foresee rows that lie apart.
  void read(std::int32_t y, std::int32_t next_y, words* to) const {
    const std::uint8_t* rows[windows];
    const std::uint8_t* next[windows];
    std::uint32_t short_rows[windows]{};
    for (int i = 0; i < windows; ++i) {
      rows[i] = call_.row(is_packed ? 0 : i, y);
      next[i] = call_.row(is_packed ? 0 : i, next_y);
      if (!rarely(row_bytes_[i] < 4)) continue;
      for (int at = 0; at < row_bytes_[i]; ++at)
        short_rows[i] |= std::uint32_t{rows[i][at]} << (8 * at);
      rows[i] = reinterpret_cast<const std::uint8_t*>(&short_rows[i]);
    }
    has_close_taps_ ? blend_taps<piece_bytes>(rows, next, to) : blend_taps<4>(rows, next, to);
  }

 private:
  // False if loads of this size cannot hold their taps.
  [[gnu::noinline]] bool tabulate(std::int32_t load_bytes) {
    const sampled_axis& across = call_.geometry.across;
    const int each = keeps_width_ ? 2 : 1;
    const auto inside = [&](int output) {
      return output < across.outputs ? output : across.outputs - 1;
    };
    tap_picks* next = table_;
    for (std::int32_t first = 0; first < across.outputs; first += each * lanes) {
      for (std::int32_t pass = 0; pass < passes_; ++pass, ++next) {
        std::int32_t own[3][lanes];  // Two pixels, and their weights.
        for (int lane = 0; lane < lanes; ++lane) {
          const std::int32_t output = inside(first + (each * lane));
          const sampled_taps taps = keeps_width_
                                        ? sampled_taps{output, inside(output + 1) - output + 1}
                                        : across.taps_of(call_.spec.problem.sampling, output);
          for (int i = 0; i < 2; ++i) {
            const auto tap = static_cast<std::int32_t>(lesser((2 * pass) + i, taps.count - 1));
            own[i][lane] = across.pixel_of(taps.first + tap);
          }
          own[2][lane] = taps.weight(2 * pass) | (taps.weight((2 * pass) + 1) << 16);
        }
        next->weights = load_as<words>(own[2]);
        const ints pixels[]{load(own[0]), load(own[1])};
        if (!place_taps(pixels, load_bytes, *next)) return false;
      }
    }
    return true;
  }

  template <int Distance>
  struct lane_beside {
    static constexpr int source(int i, int /*count*/) { return i ^ Distance; }
  };
  static ints least(ints a, ints b) { return a < b ? a : b; }

  bool place_taps(const ints (&pixels)[2], std::int32_t load_bytes, tap_picks& to) const {
    ints bytes[samples][2];
    ints starts[windows];
    for (int i = 0; i < windows; ++i) {
      if (load_bytes > 4 && row_bytes_[i] < load_bytes) return false;
      starts[i] = ints{} + static_cast<std::int32_t>(greater(row_bytes_[i] - load_bytes, 0));
    }
    for (int i = 0; i < 2 * samples; ++i) {
      const sample_place place = call_.spec.format.samples[i / 2];
      bytes[i / 2][i % 2] = ((pixels[i % 2] >> place.halving) * place.step) + place.first;
      ints& start = starts[window_of(i / 2, i % 2)];
      start = least(start, bytes[i / 2][i % 2]);
    }
    for (int i = 0; i < windows; ++i) {
      if (load_bytes > 4) {
        starts[i] = least(starts[i], shuffle<4, lane_beside<1>>(starts[i], starts[i]));
        starts[i] = least(starts[i], shuffle<4, lane_beside<2>>(starts[i], starts[i]));
      }
      store(to.starts[i], starts[i]);
    }
    const ints own_load = load_bytes > 4 ? ints{} : (lane_numbers() & 3) * 4;
    ints all{};
    for (int i = 0; i < samples; ++i) {
      const ints left = bytes[i][0] - starts[window_of(i, 0)] + own_load;
      const ints right = bytes[i][1] - starts[window_of(i, 1)] + own_load;
      to.places[i] = (as<words>(left) << 8) | (as<words>(right) << 24) | 0x00800080U;
      all |= left | right;
    }
    std::int32_t farthest = 0;
    for (int lane = 0; lane < lanes; ++lane) farthest |= all[lane];
    return farthest < piece_bytes;
  }

  static int16s in_each(int value) { return int16s{} + static_cast<std::int16_t>(value); }
  static int16s shifted_down(words v, int bits) {
    return as<int16s>(as<elements_of<std::uint16_t>>(v) >> bits);
  }
  static int16s times(int16s a, int16s b) {
    return as<int16s>(high_products(as<words>(a), as<words>(b)));
  }
  static int16s at_least(int16s v, int16s low) { return v < low ? low : v; }
  static int16s clamped(int16s v) {
    const int16s raised = at_least(v, int16s{});
    const int16s top = pinned(in_each(white));
    return raised > top ? top : raised;
  }

  // As `levels_of`.
  [[gnu::always_inline]] static void convert(const words (&picked)[samples], const yuv_matrix& by,
                                             int16s (&to)[levels]) {
    if constexpr (Reading == pixel_reading::packed_rgb) {
      for (int i = 0; i < 3; ++i) to[i] = shifted_down(picked[i], 8 - level_bits);
    } else if constexpr (Reading == pixel_reading::grey_of_rgb) {
      to[0] = times(shifted_down(picked[0], 1), in_each(grey_of_red)) +
              times(shifted_down(picked[1], 1), in_each(grey_of_green)) +
              times(shifted_down(picked[2], 1), in_each(grey_of_blue));
    } else {
      const int16s black = in_each(by.black << 7);
      const int16s luma =
          times(at_least(shifted_down(picked[0], 1), black) - black, in_each(by.luma));
      if constexpr (levels == 1) {
        to[0] = clamped(luma);
      } else {
        const auto u = as<int16s>(picked[1] ^ 0x80008000U);
        const auto v = as<int16s>(picked[2] ^ 0x80008000U);
        to[0] = clamped(luma + times(v, in_each(by.red_of_v)));
        to[1] = clamped(luma + times(u, in_each(by.green_of_u)) + times(v, in_each(by.green_of_v)));
        to[2] = clamped(luma + times(u, in_each(by.blue_of_u)));
      }
    }
  }

  template <int LoadBytes>
  [[gnu::always_inline]] static void read_pairs(const std::uint8_t* const (&rows)[3],
                                                const tap_picks& picks, const yuv_matrix& matrix,
                                                int16s (&pairs)[levels]) {
    words window[windows];
    words picked[samples];
#pragma GCC unroll 3
    for (int i = 0; i < windows; ++i)
      window[i] = load_windows<words, LoadBytes>(rows[i], picks.starts[i]);
#pragma GCC unroll 3
    for (int i = 0; i < samples; ++i) {
      picked[i] = pick_bytes(window[window_of(i, 0)], picks.places[i]);
      if constexpr (is_packed)
        picked[i] = (picked[i] & 0xFFFFU) | (pick_bytes(window[1], picks.places[i]) & 0xFFFF0000U);
    }
    convert(picked, matrix, pairs);
  }

  template <int LoadBytes>
  [[gnu::noinline]] void blend_taps(const std::uint8_t* const (&given)[windows],
                                    const std::uint8_t* const (&next)[windows], words* to) const {
    const yuv_matrix matrix = call_.spec.matrix;
    const std::uint8_t* const rows[]{given[0], given[1 % windows], given[2 % windows]};
    const index_t passes = passes_;
    const tap_picks* picks = table_;
    const words* const end = to + (vectors_ * levels);
    int16s pairs[levels];
    if (keeps_width_) {
      for (; to < end; to += 2 * levels) {
        read_pairs<LoadBytes>(rows, *picks++, matrix, pairs);
#pragma GCC unroll 3
        for (int i = 0; i < levels; ++i) {
          std::int16_t line[2 * lanes];
          store_whole(line, pairs[i] << (line_bits - level_bits));
          to[i] = as<words>(load(line));
          to[levels + i] = as<words>(load(line + lanes));
        }
      }
      return;
    }
    for (; to != end; to += levels) {
      words sums[levels];
#pragma GCC unroll 3
      for (words& each : sums) each = words{} + (1U << (line_shift - 1));
#pragma GCC unroll 3
      for (int i = 0; i < (LoadBytes == piece_bytes ? 0 : is_packed ? 1 : windows); ++i) {
#pragma GCC unroll 4
        for (int lane = 0; lane < lanes; lane += 4)
          __builtin_prefetch(next[i] + picks->starts[i][lane]);
      }
      const tap_picks* const last = picks + passes;
      do {
        read_pairs<LoadBytes>(rows, *picks, matrix, pairs);
#pragma GCC unroll 3
        for (int i = 0; i < levels; ++i)
          sums[i] = dot_pairs(sums[i], as<words>(pairs[i]), picks->weights);
      } while (++picks != last);
#pragma GCC unroll 3
      for (int i = 0; i < levels; ++i) to[i] = sums[i] >> line_shift;
    }
  }

  const preprocess_call& call_;
  tap_picks* table_;
  index_t vectors_;
  index_t passes_;    // More than one only for areas.
  bool keeps_width_;  // Then nothing is blended, and the two taps of a lane are two outputs.
  std::int32_t row_bytes_[windows];
  bool has_close_taps_;
};
