// Folding runs of elements into cells in scratch: the one loop of both passes of pooling.

// The maximum of codes stays in bytes, of which a vector holds four times as many.
template <class Element>
struct largest {
  static constexpr bool in_bytes = std::is_integral_v<Element>;
  static constexpr bool rounds = false;
  using cell = std::conditional_t<in_bytes, Element, float>;
  using vector = elements_of<cell>;

  static vector neutral() {
    if constexpr (in_bytes) {
      return as<vector>(words{} + in_each_byte(std::numeric_limits<cell>::lowest()));
    } else {
      return splat(-infinity);
    }
  }
  template <class From>
  static vector read(const From* from) {
    if constexpr (in_bytes) {
      return load_as<vector>(from);
    } else {
      return load(from);
    }
  }
  static vector combine(vector most, vector v) {
    if constexpr (in_bytes) {
      return v > most ? v : most;
    } else {
      return v == v ? max(v, most) : v;  // NOLINT(misc-redundant-expression): NaN stays.
    }
  }
};

template <class Element>
struct total {
  static constexpr bool rounds = !std::is_integral_v<Element>;
  using cell = std::conditional_t<rounds, float, std::int32_t>;
  using vector = vector_of<cell>;

  static vector neutral() { return vector{}; }
  template <class From>
  static vector read(const From* from) {
    return load(from);
  }
  // Lanes past a run hold anything, so integers must be free to wrap.
  static vector combine(vector sum, vector v) {
    if constexpr (std::is_integral_v<Element>) {
      return as<vector>(as<words>(sum) + as<words>(v));
    } else {
      return sum + v;
    }
  }
};

// Cell i of run r combines `from[r * run_step + i + t * tap_step]` over the taps t. The runs of
// cells adjoin.
struct folding {
  index_t count;
  index_t taps;
  index_t tap_step;
  index_t runs = 1;
  index_t run_step = 0;
};

template <class Rule, int Vectors, class From>
[[gnu::always_inline]] inline void fold_vectors(const From* from, index_t from_apart,
                                                typename Rule::cell* to, index_t to_apart,
                                                const folding& job) {
  typename Rule::vector folded[Vectors];
#pragma GCC unroll 4
  for (int j = 0; j < Vectors; ++j) folded[j] = Rule::read(from + (j * from_apart));
  for (index_t t = job.taps; t > 1; --t) {
    from += job.tap_step;
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j)
      folded[j] = Rule::combine(folded[j], Rule::read(from + (j * from_apart)));
  }
#pragma GCC unroll 4
  for (int j = 0; j < Vectors; ++j) store_whole(to + (j * to_apart), folded[j]);
}

template <class Rule, bool InScratch, class From>
[[gnu::noinline]] void fold_at_once(const From* from, typename Rule::cell* to, const folding job) {
  constexpr index_t width = vector_bytes / sizeof(*to);
  index_t runs = job.runs;
  if (job.count == width || (InScratch && job.count < width)) {
    for (; runs >= 4; runs -= 4, from += 4 * job.run_step, to += 4 * job.count)
      fold_vectors<Rule, 4>(from, job.run_step, to, job.count, job);
  }
  for (; runs > 0; --runs, from += job.run_step, to += job.count) {
    index_t i = 0;
    for (; i + (4 * width) <= job.count; i += 4 * width)
      fold_vectors<Rule, 4>(from + i, width, to + i, width, job);
    for (; i + (InScratch ? 1 : width) <= job.count; i += width)
      fold_vectors<Rule, 1>(from + i, 0, to + i, 0, job);
    if (InScratch || i == job.count) continue;
    const index_t bytes = (job.count - i) * index_t{sizeof(From)};
    auto folded = Rule::neutral();
    for (index_t t = 0; t < job.taps; ++t) {
      const words raw = load_bytes(from + i + (t * job.tap_step), bytes);
      folded = Rule::combine(folded, Rule::read(reinterpret_cast<const From*>(&raw)));
    }
    store_whole(to + i, folded);
  }
}

template <class Rule, bool InScratch, class From>
[[gnu::noinline]] void sum_by_blocks(const From* from, float* to, const folding job) {
  constexpr index_t vectors = 4;
  for (index_t run = 0; run < job.runs; ++run, from += job.run_step, to += job.count) {
    for (index_t i = 0; i < job.count; i += vectors * lanes) {
      const index_t count = lesser(vectors * lanes, job.count - i);
      long_sum sums[vectors];
      for (index_t t = 0; t < job.taps; t += sum_block_terms) {
        float block[vectors * lanes];
        fold_at_once<Rule, InScratch>(from + i + (t * job.tap_step), block,
                                      {count, lesser(sum_block_terms, job.taps - t), job.tap_step});
        for (index_t j = 0; j * lanes < count; ++j) sums[j].add(load(block + (j * lanes)));
      }
      for (index_t j = 0; j * lanes < count; ++j) store(to + i + (j * lanes), sums[j].value());
    }
  }
}

// It writes whole vectors, and with `InScratch` reads them too.
template <class Rule, bool InScratch, class From>
[[gnu::always_inline]] inline void fold(const From* from, typename Rule::cell* to,
                                        const folding& job) {
  if constexpr (Rule::rounds) {
    if (rarely(job.taps > sum_block_terms)) return sum_by_blocks<Rule, InScratch>(from, to, job);
  }
  fold_at_once<Rule, InScratch>(from, to, job);
}
