// Copying a patch between two tensors with one element size. Each block of the tensor with longer
// blocks is packed pixels, and the other's blocks are their planes.

// The patch starts at a whole block of both. Toward pixels, a short last block may get `fill`.
template <int Bytes, int Short, int Long, toward Goal, line_kinds Lines>
[[gnu::noinline]] void transfer_blocks(const tensor& planar, const tensor& packed, patch part,
                                       std::uint8_t fill) {
  if (planar.step.row == part.columns * planar.step.pixel) part.join_rows_if_adjoining(packed);
  std::byte* const line = planar.data + (planar.offset(part.n, 0, part.y, part.x) * Bytes);
  const repetition rows{part.rows, planar.step.row * Bytes, packed.step.row * Bytes};
  const auto block_at = [&](index_t c) {
    return strided{packed.data + (packed.offset(part.n, c, part.y, part.x) * Bytes),
                   packed.step.pixel * Bytes};
  };
  const index_t end = part.c + part.channels;
  if constexpr (Long == all_channels) {
    move_lines<Bytes, Short, Goal, Lines, 2, Short == 1 ? 3 : 0, 4, 8>(
        planar, line, {part.c, end}, block_at(part.c), part.channels, part.columns, rows);
  } else {
    for (index_t c = part.c; c < end;) {
      // Single rows leave the repetition free for the blocks.
      const index_t blocks = part.rows == 1 ? greater((end - c) / Long, 1) : 1;
      const repetition planes{blocks, Long / Short * planar.step.plane * Bytes,
                              packed.step.plane * Bytes};
      const index_t last = lesser(c + Long, end);
      move_lines<Bytes, Short, Goal, Lines, Long / Short>(planar, line, {c, last}, block_at(c),
                                                          Long, part.columns,
                                                          part.rows == 1 ? planes : rows, fill);
      c += blocks * Long;
    }
  }
}

// Copies the patch, and gives the padding lanes after it `zero`.
template <int Bytes, int From, int To, line_kinds Lines = line_kinds::any>
void transfer(const tensor& from, const tensor& to, const patch& part, std::uint8_t zero) {
  if constexpr (To == all_channels || (From != all_channels && From <= To)) {
    transfer_blocks<Bytes, From, To, toward::pixels, Lines>(from, to, part, zero);
  } else {
    transfer_blocks<Bytes, To, From, toward::planes, Lines>(to, from, part, zero);
  }
  if constexpr (To > 1 && From != 1) clear_padding_lanes(to, part, zero);
}

using transfer_function = void (*)(const tensor&, const tensor&, const patch&, std::uint8_t);

// Scratch that stands in for one patch of a tensor, and takes that tensor's coordinates.
inline tensor stand_in(void* memory, const tensor& like, const patch& part, int bits,
                       bool keeps_layout) {
  tensor made = like;
  made.bits = bits;
  if (!keeps_layout) {
    made.block_shift = 0;
    made.channels_last = false;
  }
  const index_t pixel = made.channels_last ? part.channels : made.block();
  made.step = {0, made.channels_last ? 1 : part.pixels() * pixel, part.columns * pixel, pixel};
  // As a number, because element (0, 0, 0, 0) may lie far outside the scratch.
  const auto origin =
      static_cast<std::uintptr_t>(made.offset(0, part.c, part.y, part.x) * bits / 8);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  made.data = reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(memory) - origin);
  return made;
}
