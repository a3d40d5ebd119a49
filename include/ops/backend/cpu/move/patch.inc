// Moving a patch of a tensor in any layout to and from packed pixels: scratch in which a pixel's
// channels are adjacent. Kernels work on those where they cannot work in place.

// Moves some channels of lines of pixels. `line` is the first line's channel 0.
template <int Bytes, int Block, toward Goal, line_kinds Lines, int... DenseWidths>
inline void move_lines(const tensor& whole, std::byte* line, interval channels, strided packed,
                       index_t width, index_t pixels, repetition lines, std::uint8_t fill = 0) {
  const index_t pixel_step = whole.step.pixel * Bytes;
  const auto area_from = [&](index_t channel, index_t planes, index_t units) {
    return weaving{{line + (whole.channel_offset(channel) * Bytes), whole.step.plane * Bytes},
                   {packed.data + ((channel - channels.first) * Bytes), packed.step},
                   planes,
                   units,
                   pixels,
                   fill,
                   lines};
  };
  const auto move_run = [&](index_t first, index_t last) {
    if (first < last)
      weave_by_copying<Goal>(area_from(first, 1, 1), (last - first) * Bytes, pixel_step);
  };
  if constexpr (Block == all_channels) {
    move_run(channels.first, channels.last);
  } else {
    const index_t first = lesser(round_up(channels.first, Block), channels.last);
    const index_t last = greater(channels.last / Block * Block, first);
    if constexpr (Block > 1) move_run(channels.first, first);
    if (first < last) {
      weave<Bytes * Block, Goal, Lines, DenseWidths...>(
          area_from(first, (last - first) / Block, (width - (first - channels.first)) / Block),
          pixel_step);
    }
    if constexpr (Block > 1) move_run(last, channels.last);
  }
}

// Scratch has room for `channels` rounded up to whole vectors. Reading may leave anything there.
template <int Bytes, int Block, toward Goal, int... MoreDenseWidths>
[[gnu::noinline]] void move_patch(const tensor& whole, patch part, const packed_pixels& scratch) {
  const index_t width = lesser(round_up(part.channels, lanes), scratch.pixel);
  interval channels{part.c, part.c + part.channels};
  if (Block > 1 && channels.last == whole.size.c) {
    // Whole blocks move faster, and the padding lanes are cleared after writing.
    channels.last = lesser(whole.padded_channels(), part.c + width);
  }
  if (scratch.row == part.columns * scratch.pixel) part.join_rows_if_adjoining(whole);
  move_lines<Bytes, Block, Goal, line_kinds::any,
             Block == all_channels ? 0 : lanes / greater(Block, 1), MoreDenseWidths...>(
      whole, whole.data + (whole.offset(part.n, 0, part.y, part.x) * Bytes), channels,
      {scratch.data, scratch.pixel * Bytes}, width, part.columns,
      {part.rows, whole.step.row * Bytes, scratch.row * Bytes});
}

[[gnu::noinline]] inline void fill_padding_lanes(const tensor& whole, patch part,
                                                 std::uint8_t zero) {
  const index_t spare = whole.padded_channels() - whole.size.c;
  const index_t bytes = whole.bits / 8;
  part.join_rows_if_adjoining(whole);
  for (index_t y = part.y; y < part.y + part.rows; ++y) {
    fill_runs({whole.data + (whole.offset(part.n, whole.size.c, y, part.x) * bytes),
               whole.step.pixel * bytes},
              zero, spare * bytes, part.columns);
  }
}

// Gives the lanes past the last channel their real zero, if the patch ends at that channel.
inline void clear_padding_lanes(const tensor& whole, const patch& part, std::uint8_t zero) {
  if (whole.padded_channels() > whole.size.c && part.c + part.channels >= whole.size.c)
    fill_padding_lanes(whole, part, zero);
}
