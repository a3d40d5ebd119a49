// The 3x3 window in floats. All nine weights stay in registers, so it needs no tiles: it rolls
// along a whole track, finishing one output and starting another with each step.

// What a rolling window reads from memory each time, for want of registers.
struct spare_operands {
  floats low;
  floats high;
  floats start{};
  floats first_weight{};

  explicit spare_operands(const tile_clamp& bounds)
      : low(splat(bounds.low)), high(splat(bounds.high)) {}
};

// Rolls `Lines` lines of the window along `Tracks` neighbouring tracks. Two share their loads, and
// have twice the sums to hide the latency of a product.
template <int Stride, int Lines, int Tracks, bool FetchesRows, class Lanes>
class rolling_window {
  using reader = std::remove_cvref_t<decltype(std::declval<Lanes>().reader(0))>;
  using sums = floats[Tracks];

 public:
  [[gnu::always_inline]] rolling_window(const plane_set& planes, const Lanes& form,
                                        index_t position, const track& along)
      : form_(form),
        readers_{form.reader(position), form.reader(position + form.line_positions),
                 form.reader(position + (2 * form.line_positions))},
        line_step_(form.line_step),
        in_step_(along.in_step),
        out_step_(along.out_step),
        track_step_(planes.dst_step.row),
        src_ahead_(planes.src_ahead),
        fetches_ahead_(planes.is_beyond_caches),
        clamps_(planes.bounds.applies),
        starts_in_padding_(along.origin < 0),
        ends_in_padding_(along.origin + ((along.outputs - 1) * Stride) + 2 >= along.inputs),
        whole_outputs_(along.outputs - (ends_in_padding_ ? 1 : 0)) {}

  [[gnu::always_inline]] void take_weights(const std::byte* weights, const std::uint32_t* start,
                                           const track& along, spare_operands& spare) {
    spare.start = Lanes::weight(start);
    spare_ = &spare;
#pragma GCC unroll 3
    for (int line = 0; line < Lines; ++line, weights = opaque(weights + along.line_weights)) {
#pragma GCC unroll 3
      for (int k = 0; k < 3; ++k) weights_[line][k] = Lanes::weight(weights + (k * along.tap_step));
    }
    spare.first_weight = weights_[0][0];
    opaque_memory(spare);
  }

  // `in` is the first output's first input. Whole vectors can be stored up to `last_whole`.
  [[gnu::always_inline]] void run(const std::byte* in, std::byte* out,
                                  std::uintptr_t last_whole = 0) {
    last_whole_ = last_whole;
    sums a;
    sums b;
    sums c;
    if (starts_in_padding_) {
#pragma GCC unroll 2
      for (floats& sum : a) sum = spare_->start;
      in += in_step_;
    } else {
      step<0>(in, a);
    }
    if constexpr (Stride == 1) step<1, 0>(in, a, b);
    // The sums take turns, so that none has to change its register.
    for (index_t left = whole_outputs_; left > 0; left -= Stride == 1 ? 3 : 2) {
      output(in, out, a, b, c);
      if (left == 1) {
        copy(b, a);
        break;
      }
      if constexpr (Stride == 2) {
        output(in, out, b, a, c);
      } else {
        output(in, out, b, c, a);
        if (left == 2) {
          copy(c, a);
          break;
        }
        output(in, out, c, a, b);
      }
    }
    if (!ends_in_padding_) return;
    if constexpr (Stride == 2) step<1>(in, a);
    finish(out, a);
  }

 private:
  [[gnu::always_inline]] static void copy(const sums& from, sums& to) {
#pragma GCC unroll 2
    for (int t = 0; t < Tracks; ++t) to[t] = pinned(from[t]);
  }

  [[gnu::always_inline]] void finish(std::byte* out, sums& done) const {
    if (rarely(clamps_)) {
#pragma GCC unroll 2
      for (floats& sum : done) sum = pinned(clamp(sum, spare_->low, spare_->high));
    }
    if constexpr (!Lanes::tiles_go_down) {
#pragma GCC unroll 2
      for (int t = 0; t < Tracks; ++t) form_.write(out + (t * track_step_), done[t]);
    } else if (rarely(reinterpret_cast<std::uintptr_t>(out) > last_whole_)) {
      store_bytes(out, as<words>(form_.in_pixel_order(done[0])), 4 * form_.stored);
    } else {
      store_whole(out, form_.in_pixel_order(done[0]));
    }
  }

  [[gnu::always_inline]] void output(const std::byte*& in, std::byte*& out, sums& current,
                                     sums& next, sums& after_next) const {
    if constexpr (Lanes::tiles_go_down) __builtin_prefetch(in + src_ahead_);
    if constexpr (FetchesRows) {
      if (rarely(fetches_ahead_)) fetch_next_rows(in, out);
    }
    if constexpr (Stride == 1) {
      step<2, 1, 0>(in, current, next, after_next);
    } else {
      step<1>(in, current);
      if constexpr (Lanes::tiles_go_down) __builtin_prefetch(in + src_ahead_);
      step<2, 0>(in, current, next);
    }
    finish(out, current);
    out = opaque(out + out_step_);
  }

  // What the next two tracks add to the inputs, and their outputs.
  [[gnu::always_inline]] void fetch_next_rows(const std::byte* in, const std::byte* out) const {
    const index_t step = opaque_here(line_step_);
    prefetch_rows<2 * Stride>(in + ((3 + Stride) * step), step);
    if constexpr (Stride == 2) prefetch_rows<4>(in + (5 * step) + cache_line, step);
    prefetch_rows<2>(out + (2 * opaque_here(track_step_)), track_step_);
  }

  template <int Tap>
  [[gnu::always_inline]] void add(floats& sum, floats input, int line) const {
    if (Tap == 0 && line == 0) {
      sum =
          multiply_add(input, Tracks > 1 && registers < 32 ? spare_->first_weight : weights_[0][0],
                       spare_->start);
    } else {
      sum = accumulate(sum, input, weights_[line][Tap]);
    }
  }

  // Adds the next input of every line to each set of sums, as that set's tap. Tap 0 starts a sum.
  template <int... Tap, class... Sums>
  [[gnu::always_inline]] void step(const std::byte*& in, Sums&... each) const {
#pragma GCC unroll 5
    for (int line = 0; line < Lines + ((Tracks - 1) * Stride); ++line) {
      const std::byte* const base = line < 3 ? in : opaque(in + opaque(3 * line_step_));
      const floats input = pinned(readers_[line % 3].input(base, line % 3 * line_step_));
      if (line < Lines) (add<Tap>(each[0], input, line), ...);
      if (Tracks > 1 && line >= Stride) (add<Tap>(each[Tracks - 1], input, line - Stride), ...);
    }
    in = opaque(in + in_step_);
  }

  Lanes form_;
  reader readers_[3];
  floats weights_[Lines][3]{};
  const spare_operands* spare_ = nullptr;
  index_t line_step_;
  index_t in_step_;
  index_t out_step_;
  index_t track_step_;
  index_t src_ahead_;
  bool fetches_ahead_;
  bool clamps_;
  bool starts_in_padding_;
  bool ends_in_padding_;
  index_t whole_outputs_;
  std::uintptr_t last_whole_ = 0;
};

// One vector of channels in each of `count` planes.
template <class Lanes>
struct rolled_planes {
  const plane_set& planes;
  const Lanes& form;
  const track& along;
  tile_place first;
  index_t count;
};

// Some of their rows, `Tracks` at a time. They lack `skipped` lines at the top of the window.
template <int Stride, int Lines, int Tracks, bool FetchesRows, class Lanes>
[[gnu::noinline]] void roll_rows(const rolled_planes<Lanes>& job, interval rows, index_t skipped) {
  auto [planes, form, along, at, count] = job;
  rolling_window<Stride, Lines, Tracks, FetchesRows, Lanes> window(planes, form, 0, along);
  spare_operands spare(planes.bounds);
  const index_t in_row_step = planes.down.stride * planes.src_step.row;
  const index_t out_row_step = planes.dst_step.row;
  at.in += (along.origin * along.in_step) + (planes.down.origin * planes.src_step.row) +
           (rows.first * in_row_step) + (skipped * form.line_step);
  at.out += rows.first * out_row_step;
  at.weights += skipped * along.line_weights;
  for (const index_t groups = form.groups(planes); count > 0;
       --count, planes.next_plane(groups, at)) {
    window.take_weights(at.weights, at.start, along, spare);
    const std::byte* in = at.in;
    std::byte* out = at.out;
    for (index_t left = rows.size(); left > 0;
         left -= Tracks, in += Tracks * in_row_step, out += Tracks * out_row_step) {
      window.run(in, out);
    }
  }
}

template <class Lanes>
using row_roller = void (*)(const rolled_planes<Lanes>&, interval, index_t);

template <int Stride, bool FetchesRows, class Lanes>
inline void roll_band(const rolled_planes<Lanes>& job, interval rows, interval clear,
                      row_roller<Lanes> roll_lone_rows) {
  clear = {bounded(clear.first, rows.first, rows.last), bounded(clear.last, rows.first, rows.last)};
  const bool can_pair = job.planes.down.stride == Stride && job.planes.down.dilation == 1;
  const index_t paired = clear.first + (can_pair ? clear.size() & -2 : 0);
  if (rows.first < clear.first) roll_rows<Stride, 2, 1, false>(job, {rows.first, clear.first}, 1);
  if (clear.first < paired) roll_rows<Stride, 3, 2, FetchesRows>(job, {clear.first, paired}, 0);
  if (paired < clear.last) roll_lone_rows(job, {paired, clear.last}, 0);
  if (clear.last < rows.last) roll_rows<Stride, 2, 1, false>(job, {clear.last, rows.last}, 0);
}

// One column of vectors, in each of `count` planes.
template <int Stride, class Lanes>
[[gnu::noinline]] void roll_column(const plane_set& planes, const Lanes& form, const track& along,
                                   tile_place at, index_t count) {
  rolling_window<Stride, 3, 1, false, Lanes> window(planes, form, at.position, along);
  spare_operands spare(planes.bounds);
  at.in += along.origin * along.in_step;
  // Where short rows adjoin, what a whole vector stores too much is overwritten by the next.
  const bool may_spill = along.out_step == 4 * form.stored && form.vectors(planes) == 1;
  const index_t room = may_spill ? (along.outputs * along.out_step) - vector_bytes : -1;
  for (; count > 0; --count, planes.next_plane(1, at)) {
    window.take_weights(at.weights, at.start, along, spare);
    const auto last_whole = reinterpret_cast<std::uintptr_t>(at.out + room);
    window.run(at.in, at.out, form.stored == lanes ? UINTPTR_MAX : last_whole);
  }
}

// Small planes go together, which spreads the cost of setting out; but they must stay in the first
// cache while the vectors, or the kinds of row, take their turns. `roll_lone_rows` is null where
// the rows all go in pairs.
template <int Stride, bool FetchesRows, class Lanes>
[[gnu::noinline]] void roll_planes(const plane_set& planes, const Lanes& form, const track& along,
                                   [[maybe_unused]] row_roller<Lanes> roll_lone_rows) {
  const index_t vectors = form.vectors(planes);
  const index_t rows = form.rows(planes);
  const index_t row_bytes = vectors * along.outputs * Stride * Stride * vector_bytes;
  const index_t rows_together =
      vectors == 1 ? rows : round_up(divide_up(bytes_together, row_bytes), 2);
  const index_t together = greater(bytes_together / (rows * row_bytes), 1);
  const interval clear = Lanes::tiles_go_down ? interval{} : planes.down.clear_of_padding();
  tile_place plane = planes.first_plane();
  for (index_t p = 0; p < planes.count; p += together) {
    const index_t count = lesser(together, planes.count - p);
    for (index_t y = 0; y < rows; y += rows_together) {
      for (index_t v = 0; v < vectors; ++v) {
        tile_place at = plane;
        form.enter_vector(planes, v, at);
        if constexpr (Lanes::tiles_go_down) {
          if constexpr (!has_free_masks) {
            if (form.can_go_unmasked(at)) {
              roll_column<Stride>(planes, typename Lanes::unmasked{form}, along, at, count);
              continue;
            }
          }
          roll_column<Stride>(planes, form, along, at, count);
        } else {
          roll_band<Stride, FetchesRows, Lanes>({planes, form, along, at, count},
                                                {y, lesser(y + rows_together, rows)}, clear,
                                                roll_lone_rows);
        }
      }
    }
    planes.next_plane(form.groups(planes), plane, count);
  }
}
