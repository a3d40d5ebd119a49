// Staging one vector of channels of a depthwise input: a band of it, as packed pixels in scratch.

// The slots of a staged axis stand for positions `first + slot * apart`. Position `i * spread`
// holds pixel i of the tensor; all others hold real zero.
struct staged_axis {
  index_t slots;
  index_t first_slot = 0;  // The first that holds a pixel, and so on.
  index_t slot_step = 1;
  index_t first_pixel = 0;
  index_t pixel_step = 1;
  index_t pixels = 0;
  bool is_spread;

  staged_axis(index_t count, index_t first, index_t apart, index_t spread, index_t extent)
      : slots(count), pixel_step(apart), is_spread(spread > 1) {
    if (is_spread) {
      const index_t shared = common_divisor(apart, spread);
      if (first % shared != 0) return;
      while ((first + (first_slot * apart)) % spread != 0) ++first_slot;
      slot_step = spread / shared;
      pixel_step = apart / shared;
      first = (first + (first_slot * apart)) / spread;
      count = first_slot < count ? divide_up(count - first_slot, slot_step) : 0;
    }
    const interval inside = steps_inside(first, pixel_step, count, extent);
    first_slot += inside.first * slot_step;
    first_pixel = first + (inside.first * pixel_step);
    pixels = inside.size();
  }

  [[nodiscard]] bool is_full() const { return pixels == slots; }
};

// Lane l takes input channel `(first + l) * gathered / repeated + offset`. A forward multiplier
// repeats channels, and that of a data gradient gathers them.
struct staged_channels {
  index_t first;
  index_t count;
  index_t repeated = 1;
  index_t gathered = 1;
  index_t offset = 0;

  [[nodiscard]] bool are_plain() const { return repeated == 1 && gathered == 1; }
};

struct staged_band {
  index_t n;
  staged_axis down;
  staged_axis across;
  staged_channels channels;

  [[nodiscard]] patch pixels() const {
    return {n,           channels.first, down.first_pixel, across.first_pixel, channels.count,
            down.pixels, across.pixels};
  }
  [[nodiscard]] bool is_spread() const { return down.is_spread || across.is_spread; }
};

// `Element` is what `read` gives: float, or a byte.
template <class Element>
[[gnu::noinline]] void stage_band(const tensor& whole, patch_mover read, const staged_band& band,
                                  std::uint8_t zero, Element* to) {
  const auto& [n, down, across, channels] = band;
  const index_t count = down.slots * across.slots * lanes;
  if (!down.is_full() || !across.is_full()) {
    std::memset(to, zero, static_cast<std::size_t>(count) * sizeof(Element));
  }
  if (down.pixels == 0 || across.pixels == 0) return;

  tensor rows = whole;
  rows.data += down.first_pixel * whole.step.row * (whole.bits / 8);
  rows.step.row *= down.pixel_step;
  patch part = band.pixels();
  part.y = 0;
  Element* const first = to + (((down.first_slot * across.slots) + across.first_slot) * lanes);
  const packed_pixels scratch(first, across.slot_step * lanes,
                              down.slot_step * across.slots * lanes);
  if (channels.gathered > 1) {
    for (index_t l = 0; l < channels.count; ++l) {
      part.c = ((channels.first + l) * channels.gathered) + channels.offset;
      part.channels = 1;
      part.for_each_part(64, [&](const patch& some, index_t /*before*/) {
        alignas(cache_line) Element pixels[64 * lanes];
        read(rows, some, {pixels, lanes, some});
        for (index_t i = 0; i < some.pixels(); ++i) {
          first[((some.y + (i / some.columns)) * scratch.row) +
                ((some.x - part.x + (i % some.columns)) * scratch.pixel) + l] = pixels[i * lanes];
        }
      });
    }
    return;
  }
  if (channels.repeated == 1) {
    read(rows, part, scratch);
    return;
  }
  part.c = channels.first / channels.repeated;
  part.channels = ((channels.first + channels.count - 1) / channels.repeated) + 1 - part.c;
  read(rows, part, scratch);
  ints sources{};
  for (index_t l = 0; l < channels.count; ++l) {
    sources[l] = static_cast<std::int32_t>(((channels.first + l) / channels.repeated) - part.c);
  }
  for (index_t i = 0; i < count; i += lanes) {
    store(to + i, as<vector_of<Element>>(permute(as<floats>(load(to + i)), sources)));
  }
}

class float_stager {
 public:
  float_stager(const tensor& src, patch_mover read, std::byte* scratch)
      : src_(src), read_(read), scratch_(scratch) {}

  void operator()(const staged_band& band, plane_set& planes) const {
    stage_band(src_, read_, band, 0, reinterpret_cast<float*>(scratch_));
    planes.src = scratch_;
    planes.src_step = {0, 0, band.across.slots * vector_bytes, vector_bytes};
  }

 private:
  const tensor& src_;
  patch_mover read_;
  std::byte* scratch_;
};

// How outputs are cut into bands, each of which fits the first cache with its inputs.
struct band_size {
  index_t rows;
  index_t columns;
  index_t staged_rows;  // The most that a band reads, padding included.
  index_t staged_columns;

  constexpr band_size(const window_axes& axes, int depth) {
    const index_t inputs_per_output = lesser(axes.down.stride * axes.across.stride, 4);
    const index_t pixels =
        finish_capacity / lanes / divide_up(inputs_per_output, depth == 1 ? 1 : 2);
    // A band's edge is staged twice, so it should be much taller than the window's overhang.
    const index_t wanted_rows = lesser(
        axes.down.outputs, lesser(2 * (axes.down.taps - 1), 8) / lesser(axes.down.stride, 2));
    const index_t widest = greater(pixels / greater(wanted_rows, 1), narrow_tile);
    columns =
        lesser(round_up(even_share(axes.across.outputs, widest), narrow_tile), axes.across.outputs);
    columns = lesser(columns, finish_capacity / lanes);
    const window_axis phase = axes.down.undilated(0).axis;
    rows = even_share(phase.outputs, pixels / columns);
    if (rows % 2 == 1 && rows > 1 && rows < phase.outputs) --rows;
    staged_rows = phase.reach(rows);
    staged_columns = axes.across.reach(columns);
  }
};
