// conv2d of f32 whose dilation leaves many taps on the padding. Each tap is a product over just the
// pixels for which it lies inside the input, and reads those where they lie.

class tapwise_conv {
  using shape_type = shape_of<float_products>;
  static constexpr int turn = turn_words<float_products>;
  static constexpr index_t widest_pitch = widest_window_panel<float_products> * vector_bytes;
  // They take each pass over the inputs in turn, while it is in the second cache.
  static constexpr index_t panels_together = 512 / widest_pitch;

  // Offsets into a worker's scratch. It starts with the sums of all taps, and then those of one.
  static constexpr index_t panel_bytes = (most_tapwise_pixels + spare_pixels) * widest_pitch;
  static constexpr index_t tap_sums = panels_together * panel_bytes;
  static constexpr index_t weights = 2 * tap_sums;
  static constexpr index_t corners = weights + (pass_words * widest_pitch);
  static constexpr index_t places =
      corners + ((most_tapwise_pixels + spare_pixels) * sizeof(index_t));

  // The outputs of a block for which a tap lies inside the input.
  struct reach {
    size2 offset;  // The tap's place in the input for the block's first output.
    interval rows;
    interval columns;

    constexpr reach(const conv_geometry& g, index_t tap, const patch& block)
        : offset{(tap / g.window.w * g.dilation.h) - g.pad.top + (block.y * g.stride.h),
                 (tap % g.window.w * g.dilation.w) - g.pad.left + (block.x * g.stride.w)},
          rows(steps_inside(offset.h, g.stride.h, block.rows, g.input.h)),
          columns(steps_inside(offset.w, g.stride.w, block.columns, g.input.w)) {}

    [[nodiscard]] constexpr index_t pixels() const { return rows.size() * columns.size(); }
  };

 public:
  static constexpr index_t scratch_bytes = places + (pass_words / turn * sizeof(index_t));

  static constexpr bool suits(const conv_geometry& g) {
    const index_t inputs = g.group_inputs();
    if (g.dilation == 1 || g.taps() > 64 || inputs < pass_words || inputs > product_block_terms ||
        inputs % turn != 0) {
      return false;
    }
    index_t inside = 0;
    for (index_t tap = 0; tap < g.taps(); ++tap)
      inside += reach(g, tap, {0, 0, 0, 0, 0, g.output.h, g.output.w}).pixels();
    return inside / g.taps() < g.output.h * g.output.w / 5 * 4;
  }

  [[gnu::noinline]] static void launch(const conv_call& call, const conv_io& io, pass_adder tiles) {
    const tapwise_conv job(call, io, tiles);
    run_tasks(call.workers, job.tasks_.count(), nanoseconds_of(*call.spec), job);
  }

  void run(index_t first, index_t last, std::byte* scratch) const {
    const shape& size = call_.dst.size;
    for (auto at = tasks_.position(first); first < last; ++first, tasks_.advance(at)) {
      const auto [n, row, column, group, bunch] = at;
      const index_t y = row * block_.h;
      const index_t x = column * block_.w;
      patch block{n, 0, y, x, 0, lesser(block_.h, size.h - y), lesser(block_.w, size.w - x)};
      const interval panels{bunch * panels_together,
                            lesser((bunch + 1) * panels_together, size_.panels.count)};
      start(block, group, panels, scratch);
      for (index_t tap = 0; tap < call_.spec->geometry.taps(); ++tap)
        add_tap(block, tap, group, panels, scratch);
      for (index_t i = 0; i < panels.size(); ++i) {
        finish_panel(call_, io_, block, group, size_.outputs, size_.panels[panels.first + i],
                     scratch + (i * panel_bytes));
      }
    }
  }

 private:
  tapwise_conv(const conv_call& call, const conv_io& io, pass_adder tiles)
      : call_(call),
        io_(io),
        add_pass_(tiles),
        size_(*call.spec, chunk_words),
        block_(block_of_at_most(call.dst.size, most_tapwise_pixels)),
        tasks_{{call.dst.size.n, divide_up(call.dst.size.h, block_.h),
                divide_up(call.dst.size.w, block_.w), call.spec->geometry.groups,
                divide_up(size_.panels.count, panels_together)}} {}

  void start(const patch& block, index_t group, interval panels, std::byte* sums) const {
    for (index_t number = panels.first; number < panels.last; ++number, sums += panel_bytes) {
      const interval panel = size_.panels[number];
      const std::uint32_t* const biases =
          channel_table(call_).starts() + (group * size_.outputs) + (panel.first * lanes);
      std::byte* to = sums;
      for (index_t i = 0; i < block.pixels(); ++i) {
        for (index_t j = 0; j < panel.size(); ++j, to += vector_bytes)
          store_whole(to, load_as<words>(biases + (j * lanes)));
      }
    }
  }

  void add_tap(const patch& block, index_t tap, index_t group, interval panels,
               std::byte* scratch) const {
    const reach inside(call_.spec->geometry, tap, block);
    if (inside.pixels() == 0) return;
    auto* const corner_table = reinterpret_cast<index_t*>(scratch + corners);
    auto* const place_table = reinterpret_cast<index_t*>(scratch + places);
    tabulate(block.n, inside, corner_table);
    for (index_t c = 0; c < size_.inputs; c += pass_words) {
      const interval channels{c, lesser(c + pass_words, size_.inputs)};
      for (index_t i = 0; i < channels.size(); i += turn)
        place_table[i / turn] = 4 * call_.src.channel_offset((group * size_.inputs) + c + i);
      for (index_t i = 0; i < panels.size(); ++i) {
        const interval panel = size_.panels[panels.first + i];
        gather_weights(group, panel, tap, channels, scratch + weights);
        add_pass_(
            {call_.src.data, corner_table, place_table, channels.size() / turn, scratch + weights,
             c == 0 ? zero_starts : nullptr, scratch + tap_sums + (i * panel_bytes)},
            panel.size(), inside.pixels());
      }
    }
    for (index_t i = 0; i < panels.size(); ++i) {
      add_rows(inside, block.columns, size_.panels[panels.first + i].size() * lanes,
               reinterpret_cast<float*>(scratch + (i * panel_bytes)));
    }
  }

  void tabulate(index_t n, const reach& inside, index_t* corner) const {
    const size2 stride = call_.spec->geometry.stride;
    for (index_t y = inside.rows.first; y < inside.rows.last; ++y) {
      for (index_t x = inside.columns.first; x < inside.columns.last; ++x) {
        *corner++ = 4 * call_.src.offset(n, 0, inside.offset.h + (y * stride.h),
                                         inside.offset.w + (x * stride.w));
      }
    }
    for (index_t i = 0; i < spare_pixels; ++i) corner[i] = corner[-1];
  }

  // They are packed for the chunked method, in which each chunk of channels has all its taps.
  void gather_weights(index_t group, interval panel, index_t tap, interval channels,
                      std::byte* to) const {
    static_assert(pass_words % chunk_words == 0);
    const index_t pitch = panel.size() * vector_bytes;
    const std::byte* const first = call_.filter + size_.offset(group, panel.first).value();
    for (index_t c = channels.first; c < channels.last; c += chunk_words) {
      const index_t count = size_.chunk_from(c);
      const std::byte* from = first + (((c * call_.spec->geometry.taps()) + (tap * count)) * pitch);
      for (index_t i = 0; i < count * pitch; i += vector_bytes, to += vector_bytes)
        store_whole(to, load_as<words>(from + i));
    }
  }

  static void add_rows(const reach& inside, index_t columns, index_t pitch, float* sums) {
    const float* from = sums + (tap_sums / 4);
    for (index_t y = inside.rows.first; y < inside.rows.last; ++y) {
      float* const to = sums + (((y * columns) + inside.columns.first) * pitch);
      for (index_t i = 0; i < inside.columns.size() * pitch; i += lanes, from += lanes)
        store(to + i, load(to + i) + load(from));
    }
  }

  const conv_call& call_;
  const conv_io& io_;
  pass_adder add_pass_;
  shape_type size_;
  size2 block_;
  task_grid<5> tasks_;
};
