// Multiplying a block of pixels by one panel of output channels, and writing the results.

// One vector of flipped codes, which starts at code `i`.
template <int Depth>
[[gnu::always_inline]] inline void store_as_words(std::byte* to, index_t i, words codes,
                                                  std::uint8_t zero) {
  if constexpr (Depth == 4) {
    store_whole(to + i, codes);
  } else {
    const words halves = shuffle<8, transposed_lanes<2>>(codes, codes);
    store_whole(to + (2 * i), centred_pairs<0>(halves, zero));
    store_whole(to + (2 * i) + vector_bytes, centred_pairs<1>(halves, zero));
  }
}

// Makes a block of 8-bit codes into what integer products read. For pairs it grows to twice the
// size; in scratch, into the space before it.
template <int Depth>
inline void codes_to_words(const conv_spec& spec, const std::byte* codes, std::byte* to,
                           index_t count) {
  const std::uint32_t flip = in_each_byte(sign_flip(spec));
  const std::uint8_t zero = flipped_zero_point(spec);
  if (Depth == 4 && flip == 0 && codes == to) return;
  const index_t whole = count & -vector_bytes;
#pragma GCC unroll 4
  for (index_t i = 0; i < whole; i += vector_bytes)
    store_as_words<Depth>(to, i, load_as<words>(codes + i) ^ flip, zero);
  if (whole < count)
    store_as_words<Depth>(to, whole, load_bytes(codes + whole, count - whole) ^ flip, zero);
}

constexpr bool has_long_lines(const tensor& whole, size2 block) {
  return block.h == 1 || block.w >= long_row || whole.step.row == block.w * whole.step.pixel;
}

// With it, tiles can also store floats into blocks of four, or sums as 8-bit codes.
template <class Products, class Config>
inline constexpr bool has_extra_store = (std::is_same_v<typename Config::src, f32> &&
                                         Config::dst_layout::info.block == 4 && pieces > 1) ||
                                        (Config::dst::info.bits == 8 && !is_fallback);

// Scratch for the sums that tiles do not finish themselves.
inline constexpr index_t sums_bytes = finish_capacity * 4;

using line_multiplier = void (*)(row_product&, index_t width, index_t pixels);

// Short sums have no time to spare for it.
inline bool gains_by_fetching_outputs(const tensor& dst, index_t depth) {
  return dst.bytes > fetched_output_bytes && depth >= 32;
}

// A float sum of so many words goes by blocks.
template <product_form Form>
constexpr bool has_long_sums(const product_shape<Form>& size) {
  return Form.depth == 1 && size.depth > product_block_terms;
}

// The schedules of a `panel_product` on blocks of this size. Only the last of a row is narrower.
template <product_form Form>
constexpr tile_schedule choose_tiles(const product_shape<Form>& size, size2 block,
                                     index_t columns) {
  const index_t shortest = has_long_sums(size) ? 1 : ((columns - 1) % block.w) + 1;
  return choose_tiles(size.panels, shortest, block.h * block.w);
}
template <product_form Form>
constexpr bool needs_epilogue(const conv_call& call, const product_shape<Form>& size, size2 block) {
  const bool are_alike = block.h == 1 || call.dst.size.w % block.w == 0;
  return has_long_sums(size) || !ends_with_clamp(call) || !has_whole_output_vectors(call) ||
         !are_alike || !has_long_lines(call.dst, block);
}

template <class Products, bool ExtraStore>
class panel_product {
  static constexpr int depth = Products::depth;

 public:
  panel_product(const conv_call& call, const conv_io& io, const shape_of<Products>& size,
                line_multiplier tiles)
      : call_(call), io_(io), size_(size), multiply_line_(tiles) {
    if constexpr (ExtraStore && depth > 1) {
      if (byte_requantizer::suits(*call.spec) && !has_addends(call))
        requantize_ = byte_requantizer(call);
    }
  }

  void operator()(const patch& block, const input_words& inputs, index_t group, interval panel,
                  std::byte* sums) const {
    patch whole = block;
    whole.c = (group * size_.outputs) + (panel.first * lanes);
    whole.channels = lesser(panel.last * lanes, size_.outputs) - (panel.first * lanes);
    const tensor& dst = call_.dst;
    const index_t pitch = panel.size() * lanes;
    row_product job{inputs,
                    call_.filter + size_.offset(group, panel.first).value(),
                    channel_table(call_).starts() + whole.c,
                    sums,
                    {0, vector_bytes, 2 * vector_bytes, 3 * vector_bytes},
                    4 * pitch,
                    0,
                    {}};
    const bool is_long = has_long_sums(size_);
    if (!is_long && writes_in_place(whole, pitch, job)) {
      const index_t bytes = dst.bits / 8;
      job.out = dst.data + (bytes * dst.offset(whole.n, whole.c, whole.y, whole.x));
      for (index_t j = 1; j < panel.size(); ++j) {
        job.out_vectors[j] =
            bytes * (dst.channel_offset(whole.c + (j * lanes)) - dst.channel_offset(whole.c));
      }
      job.out_step = bytes * dst.step.pixel;
      multiply_lines(job, panel.size(), whole, bytes * dst.step.row);
      clear_padding_lanes(dst, whole,
                          static_cast<std::uint8_t>(call_.spec->quantization.dst.zero_point));
      return;
    }
    const index_t capacity = is_long ? long_sums_capacity : finish_capacity;
    whole.for_each_part(capacity / pitch, [&](const patch& part, index_t /*before*/) {
      job.inputs.first = inputs.first + ((part.y - block.y) * inputs.row_step) +
                         ((part.x - block.x) * inputs.pixel_step);
      if (is_long) {
        multiply_by_blocks(job, panel.size(), part);
      } else {
        multiply_lines(job, panel.size(), part, part.columns * job.out_step);
      }
      io_.finish(call_, io_, part, sums, pitch);
    });
  }

 private:
  // Long sums share their scratch with their totals and with the sums of one block.
  static constexpr index_t long_sums_capacity = finish_capacity / 3 / lanes * lanes;

  // True when tiles can finish the patch themselves. Then it tells `job` how.
  bool writes_in_place(const patch& whole, index_t pitch, row_product& job) const {
    const tensor& dst = call_.dst;
    if (!has_long_lines(dst, {whole.rows, whole.columns})) return false;
    const bool has_planar_pieces =
        ExtraStore && dst.block() == 4 && whole.c % 4 == 0 && whole.channels == pitch;
    if constexpr (depth == 1) {
      if (dst.bits != 32 || !ends_with_clamp(call_) ||
          !(has_planar_pieces || in_whole_vectors(dst, whole)))
        return false;
      job.bounds = tile_clamp(call_.spec->activation);
      job.fetches_outputs = gains_by_fetching_outputs(dst, size_.depth) && !has_planar_pieces;
    } else {
      if (!requantize_.only_saturates()) return false;
      // Blocks are written four pixels at a time, and the shortest tiles have fewer.
      const bool in_fours =
          whole.columns >= tile_pixels(1) && dst.step.pixel == dst.channel_run() &&
          (has_planar_pieces || (dst.step.pixel == lanes && in_whole_vectors(dst, whole)));
      if (!in_fours && !dst.channels_last) return false;
      job.requantize = &requantize_;
      job.multipliers = channel_table(call_).multipliers() + whole.c;
      job.pixel_codes = in_fours ? 0 : whole.channels;
    }
    job.piece_step = has_planar_pieces ? dst.bits / 8 * dst.step.plane : 0;
    return true;
  }

  [[gnu::noinline]] void multiply_lines(const row_product& first, index_t width, const patch& part,
                                        index_t out_row_step) const {
    const bool adjoin = first.inputs.row_step == part.columns * first.inputs.pixel_step &&
                        out_row_step == part.columns * first.out_step;
    for (index_t y = 0; y < (adjoin ? 1 : part.rows); ++y) {
      row_product job = first;
      job.inputs.first += y * job.inputs.row_step;
      job.out += y * out_row_step;
      multiply_line_(job, width, adjoin ? part.pixels() : part.columns);
    }
  }

  [[gnu::noinline]] void multiply_by_blocks(row_product job, index_t width,
                                            const patch& part) const {
    auto* const sums = reinterpret_cast<float*>(job.out);
    float* const block = sums + long_sums_capacity;
    blocked_sums blocks(sums, block + long_sums_capacity, part.pixels() * width);
    // A tile cannot go on from earlier sums, so all blocks but the first are added afterwards.
    for (index_t done = 0; done < size_.depth; done += product_block_terms) {
      if (done > 0) {
        job.inputs.skip(product_block_terms);
        job.weights += product_block_terms * width * vector_bytes;
        job.starts = zero_starts;
        job.out = reinterpret_cast<std::byte*>(block);
      }
      job.inputs.depth = lesser(product_block_terms, size_.depth - done);
      blocks.make_room(job.inputs.depth);
      multiply_lines(job, width, part, part.columns * job.out_step);
      if (done > 0) blocks.add_to_sums(block);
    }
    blocks.finish();
  }

  byte_requantizer requantize_;  // Only for tiles that apply it themselves.
  const conv_call& call_;
  const conv_io& io_;
  const shape_of<Products>& size_;
  line_multiplier multiply_line_;
};
