// From vectors of sums to neighbouring pixels of the output, in any layout.

// As `finished_sum`.
template <class Element>
[[gnu::always_inline]] inline vector_of<Element> finished_sums(ints sums,
                                                               const channel_finish& by) {
  if constexpr (std::is_integral_v<Element>) {
    const ints line = (sums + (whole_weight / 2)) >> weight_bits;
    const ints codes = ((line * by.multiplier) + by.offset) >> by.shift;
    const ints lowest = ints{} + std::numeric_limits<Element>::min();
    const ints highest = lowest + 255;
    const ints raised = codes < lowest ? lowest : codes;
    return raised > highest ? highest : raised;
  } else {
    return (to_floats(sums) - by.mean) * by.scale;
  }
}

// Three is coprime to the lanes, so each channel takes every lane just once in three vectors of
// pixels. One permutation moves it there, and blends do the rest.
template <int Channel>
struct to_own_lanes {
  static constexpr int source(int i, int count) {
    int pixel = 0;
    while (((3 * pixel) + Channel) % count != i) ++pixel;
    return pixel;
  }
};
template <int Part, int Channel>
struct with_channel {
  static constexpr int source(int i, int count) {
    return ((Part * count) + i) % 3 == Channel ? count + i : i;
  }
};
template <class Element, int... Each>
[[gnu::always_inline]] inline void store_interleaved(Element* to, const vector_of<Element> (&v)[3],
                                                     std::integer_sequence<int, Each...> /*3*/) {
  const vector_of<Element> placed[]{pinned(shuffle<4, to_own_lanes<Each>>(v[Each], v[Each]))...};
  (store(to + (Each * lanes),
         shuffle<4, with_channel<Each, 2>>(
             pinned(shuffle<4, with_channel<Each, 1>>(placed[0], placed[1])), placed[2])),
   ...);
}

template <class Element, int Channels>
class pixel_writer {
 public:
  [[gnu::always_inline]] explicit pixel_writer(const preprocess_call& call)
      : call_(call),
        dst_(call.dst),
        is_planar_(dst_.step.pixel == 1 && dst_.block() == 1),
        is_interleaved_(Channels == 3 && dst_.step.pixel == 3 && dst_.channel_offset(1) == 1) {
#pragma GCC unroll 3
    for (int c = 0; c < Channels; ++c) channels_[c] = call.spec.channels[c];
  }

  [[gnu::always_inline]] void write(index_t y, index_t x, const words (&sums)[Channels],
                                    index_t count) const {
    auto* const to =
        reinterpret_cast<Element*>(dst_.data) + (y * dst_.step.row) + (x * dst_.step.pixel);
    vector_of<Element> v[Channels];
#pragma GCC unroll 3
    for (int c = 0; c < Channels; ++c)
      v[c] = finished_sums<Element>(as<ints>(sums[c]), channels_[c]);
    if (is_planar_ && count >= lanes) {
#pragma GCC unroll 3
      for (int c = 0; c < Channels; ++c) store(to + (c * dst_.step.plane), v[c]);
      return;
    }
    if constexpr (Channels == 3) {
      if (is_interleaved_ && count >= lanes)
        return store_interleaved(to, v, std::make_integer_sequence<int, 3>{});
    }
    Element narrow[Channels][lanes];
#pragma GCC unroll 3
    for (int c = 0; c < Channels; ++c) store(narrow[c], v[c]);
    scatter(call_, narrow, to, lesser(count, lanes));
  }

  [[gnu::always_inline]] void fetch(index_t y, index_t x) const {
    if (y >= dst_.size.h) return;
    const auto* const at =
        reinterpret_cast<const Element*>(dst_.data) + (y * dst_.step.row) + (x * dst_.step.pixel);
#pragma GCC unroll 3
    for (int c = 0; c < Channels; ++c)
      __builtin_prefetch(at + (is_planar_ ? c * dst_.step.plane : 0));
  }

 private:
  // For blocks of channels, gaps between pixels, and the end of a row. It is static, so that the
  // members can stay in registers.
  [[gnu::noinline]] static void scatter(const preprocess_call& call,
                                        const Element (&narrow)[Channels][lanes], Element* to,
                                        index_t count) {
    const index_t block = call.dst.block();
    const index_t channel = call.dst.channel_offset(1);
    const index_t pixel = call.dst.step.pixel;
    Element padding[4]{};
    if constexpr (std::is_integral_v<Element>)
      for (Element& each : padding) each = static_cast<Element>(call.spec.zero_point);
    for (index_t i = 0; i < count; ++i, to += pixel) {
      for (index_t c = 0; c + 4 <= block; c += 4) std::memcpy(to + c, padding, sizeof padding);
#pragma GCC unroll 3
      for (int c = 0; c < Channels; ++c) to[c * channel] = narrow[c][i];
    }
  }

  const preprocess_call& call_;
  tensor dst_;
  bool is_planar_;
  bool is_interleaved_;
  channel_finish channels_[Channels];
};
