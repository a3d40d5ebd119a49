// Copying the inputs of a block of outputs into scratch, with their padding.

// The input pixels that a block of outputs reads.
constexpr size2 area_under(const conv_geometry& g, size2 outputs) {
  return {((outputs.h - 1) * g.stride.h) + ((g.window.h - 1) * g.dilation.h) + 1,
          ((outputs.w - 1) * g.stride.w) + ((g.window.w - 1) * g.dilation.w) + 1};
}

// Whole rows if they fit, and blocks of equal size.
constexpr size2 block_of_at_most(const shape& image, index_t pixels) {
  const index_t columns = even_share(image.w, pixels);
  return {even_share(image.h, pixels / columns), columns};
}

// Of `pixels` staged pixels of `pitch` elements each. Movers may touch whole vectors past the end.
template <int Depth>
constexpr checked staged_bytes(size2 pixels, index_t pitch) {
  return (checked(pixels.h) * pixels.w * pitch * (4 / Depth) + (4 * vector_bytes))
      .in_whole_cache_lines();
}

// `outputs` has the channels to read. They arrive as products take them.
template <int Depth>
[[gnu::noinline]] void stage_padded(const conv_call& call, patch_mover read, const patch& outputs,
                                    index_t pitch, std::byte* scratch) {
  constexpr index_t read_bytes = Depth == 1 ? 4 : 1;
  const conv_geometry& g = call.spec->geometry;
  const size2 area = area_under(g, {outputs.rows, outputs.columns});
  const size2 origin{(outputs.y * g.stride.h) - g.pad.top, (outputs.x * g.stride.w) - g.pad.left};
  const interval rows = steps_inside(origin.h, 1, area.h, g.input.h);
  const interval columns = steps_inside(origin.w, 1, area.w, g.input.w);
  const index_t count = area.h * area.w * pitch;
  const index_t pixel = pitch * read_bytes;
  const index_t row = area.w * pixel;
  std::byte* const first = scratch + (Depth == 2 ? round_up(count, vector_bytes) : 0);
  const auto zero = static_cast<std::uint8_t>(call.spec->quantization.src.zero_point);
  std::byte* const corner = first + (rows.first * row) + (columns.first * pixel);
  if (rows.size() > 0 && columns.size() > 0) {
    read(call.src,
         {outputs.n, outputs.c, origin.h + rows.first, origin.w + columns.first, outputs.channels,
          rows.size(), columns.size()},
         {corner, pitch, area.w * pitch});
  }
  // Zero weights do not undo a NaN in the lanes past the last channel.
  if (Depth == 1 && outputs.channels < pitch && outputs.channels % 2 == 1)
    fill_runs({first + (4 * outputs.channels), pixel}, 0, 4, area.h * area.w);
  fill_runs({first, row}, zero, row, rows.first);
  fill_runs({first + (rows.last * row), row}, zero, row, area.h - rows.last);
  fill_runs({first + (rows.first * row), row}, zero, columns.first * pixel, rows.size());
  fill_runs({corner + (columns.size() * pixel), row}, zero, (area.w - columns.last) * pixel,
            rows.size());
  if constexpr (Depth > 1) codes_to_words<Depth>(*call.spec, first, scratch, count);
}
