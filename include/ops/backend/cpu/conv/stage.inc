// Bringing patches of a convolution's tensors into scratch and back. A kernel reaches all of this
// through `conv_io`, so that its own code depends on neither the layout nor the output's dtype.

// The most elements, padding included, that `conv_io::finish` takes at once.
inline constexpr index_t finish_capacity = 4096;

struct conv_io {
  patch_mover read_src;   // Floats arrive as f32, 8-bit codes as they are.
  patch_mover read_bias;  // These three keep the elements, except that floats are read as f32.
  patch_mover read_dst;
  patch_mover write_dst;
  // Turns 32-bit sums into results and writes them. The sums of a pixel fill `pitch` lanes, a whole
  // number of vectors, and are used up.
  void (*finish)(const conv_call&, const conv_io&, const patch&, void* sums, index_t pitch);
};

// True when a kernel can load or store the patch's channels in place, a vector at a time.
constexpr bool in_whole_vectors(const tensor& whole, const patch& part) {
  if (whole.channels_last) return part.channels % lanes == 0;
  return whole.block() >= lanes && part.c % lanes == 0 &&
         (part.channels % lanes == 0 || part.c + part.channels == whole.size.c);
}

constexpr bool has_addends(const conv_call& call) {
  return call.full_bias.is_present() || call.residual.is_present();
}
// True when a tile's own clamp is all the epilogue there is.
constexpr bool ends_with_clamp(const conv_call& call) {
  return !has_addends(call) && call.spec->activation.function <= activation::kind::clamp;
}
// True when a residual must join the sums in scratch, where an `epilogue` option's loop takes them.
constexpr bool adds_before_epilogue(const conv_call& call) {
  return call.residual.is_present() && call.spec->activation.function == epilogue_kind;
}

template <class Half>
inline void widen_halves(const Half* from, index_t from_step, float* to, index_t to_step,
                         index_t count) {
#pragma GCC unroll 4
  for (index_t i = 0; i < count; ++i) store(to + (i * to_step), load(from + (i * from_step)));
}

template <class Half>
[[gnu::noinline]] void read_halves(const tensor& whole, patch part, const packed_pixels& scratch,
                                   patch_mover read_as_they_are) {
  auto* const first = reinterpret_cast<float*>(scratch.data);
  const bool in_place = in_whole_vectors(whole, part);
  if (in_place && scratch.row == part.columns * scratch.pixel) part.join_rows_if_adjoining(whole);
  if (in_place && whole.channels_last && part.channels > lanes) {
    // Along each pixel, or along all of them if neither side has gaps.
    const bool dense = whole.step.pixel == part.channels && scratch.pixel == part.channels;
    const index_t together = dense ? part.columns : 1;
    for (index_t y = 0; y < part.rows; ++y) {
      for (index_t x = 0; x < part.columns; x += together) {
        widen_halves(whole.at<Half>(part.n, part.c, part.y + y, part.x + x), lanes,
                     first + (y * scratch.row) + (x * scratch.pixel), lanes,
                     together * part.channels / lanes);
      }
    }
    return;
  }
  for (index_t c = 0; c < part.channels; c += lanes) {
    if (in_place) {
      for (index_t y = 0; y < part.rows; ++y) {
        widen_halves(whole.at<Half>(part.n, part.c + c, part.y + y, part.x), whole.step.pixel,
                     first + c + (y * scratch.row), scratch.pixel, part.columns);
      }
      continue;
    }
    patch group = part;
    group.c += c;
    group.channels = lesser(lanes, part.channels - c);
    group.for_each_part(finish_capacity / lanes, [&](const patch& some, index_t /*before*/) {
      alignas(cache_line) std::uint16_t bits[finish_capacity];
      read_as_they_are(whole, some, {bits, lanes, some});
      for (index_t y = 0; y < some.rows; ++y) {
        float* const row = first + c + ((some.y - part.y + y) * scratch.row);
        widen_halves(reinterpret_cast<const Half*>(bits) + (y * some.columns * lanes), lanes,
                     row + ((some.x - part.x) * scratch.pixel), scratch.pixel, some.columns);
      }
    });
  }
}

template <class Half, int Block>
void read_halves(const tensor& whole, patch part, const packed_pixels& scratch) {
  read_halves<Half>(whole, part, scratch, &move_patch<2, Block, toward::pixels>);
}

template <class Element, int Block>
constexpr patch_mover reader_of() {
  if constexpr (std::is_class_v<Element>) {
    return &read_halves<Element, Block>;
  } else {
    return &move_patch<sizeof(Element), Block, toward::pixels>;
  }
}

// Narrows 32-bit results where they are, and writes them.
template <class Element>
inline void write_results(const conv_call& call, const conv_io& io, const patch& part,
                          void* results, index_t pitch) {
  if constexpr (sizeof(Element) < 4) {
    for (index_t i = 0; i < part.pixels() * pitch; i += lanes) {
      store(static_cast<Element*>(results) + i,
            load_as<vector_of<Element>>(static_cast<const float*>(results) + i));
    }
  }
  io.write_dst(call.dst, part, {results, pitch, part});
}
