// conv1x1 and its data gradient: blocks of pixels by panels of output channels.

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

// With `ExtraStore`, tiles can also store floats into blocks of four, or sums as 8-bit codes.
template <class Products, bool ExtraStore = false>
class conv1x1_product {
  static constexpr int depth = Products::depth;
  static constexpr index_t read_bytes = depth == 1 ? 4 : 1;

  // A block's inputs stay in the second cache while every panel passes over them. Staged inputs
  // that few panels read stay in the first.
  static index_t block_pixels(const product_shape<Products>& size, bool staged = false) {
    constexpr index_t whole_tiles = 24;
    const index_t block_bytes =
        staged && size.panels.count <= 2 ? near_block_bytes : far_block_bytes;
    // Each block reads all the weights, so many panels need more pixels to repay that.
    const index_t least = size.panels.count > 2 ? 3 : 1;
    return bounded(block_bytes / 4 / size.depth / whole_tiles, least, 16) * whole_tiles;
  }
  // Of staged pixels, in elements.
  static index_t staged_pitch(const product_shape<Products>& size) {
    return round_up(size.inputs, depth == 1 ? lanes : 4);
  }

 public:
  static constexpr index_t sums_bytes = finish_capacity * 4;

  static void describe(conv_spec& spec) {
    const product_shape<Products> size(spec);
    const shape& out = spec.geometry.output;
    const index_t pixels = lesser(block_pixels(size), out.n * out.h * out.w);
    const checked staged = checked(staged_pitch(size)) * pixels * (4 / depth) + (4 * vector_bytes);
    spec.table_bytes = channel_table::bytes(spec);
    spec.filter_bytes = size.offset(spec.geometry.groups, 0);
    spec.workspace.per_worker = staged.in_whole_cache_lines() + sums_bytes;
  }

  [[gnu::noinline]] static void launch(const conv_call& call, const conv_io& io) {
    const conv1x1_product job(call, io);
    if (job.call_.dst.size.h == 0 || job.call_.dst.size.w == 0) return;
    run_tasks(call.crew, job.tasks_.count(), nanoseconds_of(*call.spec, depth), job);
  }

  void run(index_t first, index_t last, std::byte* scratch) const {
    const shape& size = call_.dst.size;
    auto at = tasks_.position(first);
    input_words inputs{};
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [n, row, column, group, panel] = at;
      const index_t y = row * block_.h;
      const index_t x = column * block_.w;
      const patch block{n,
                        group * size_.inputs,
                        y,
                        x,
                        size_.inputs,
                        lesser(block_.h, size.h - y),
                        lesser(block_.w, size.w - x)};
      if (task == first || panel == 0) {
        inputs = stages_ ? stage(block, scratch + sums_bytes) : in_place(block);
      }
      multiply(block, inputs, group, size_.panels[panel], scratch);
    }
  }

 private:
  static bool pads(const conv_spec& spec) {
    return spec.role == conv_role::forward && spec.geometry.pad != padding{};
  }

  conv1x1_product(const conv_call& call, const conv_io& io)
      : call_(call), io_(io), size_(*call.spec), area_(call.spec->geometry), steps_(call.src) {
    const conv_geometry& g = call.spec->geometry;
    if constexpr (ExtraStore && depth > 1) {
      if (byte_requantizer::suits(*call.spec) && !has_addends(call))
        requantize_ = byte_requantizer(call);
    }
    if (call.spec->role == conv_role::forward) {
      call_.src = area_.of_input(call.src, g);
    } else {
      call_.src = area_.of_output(call.src);
      call_.dst = area_.of_input(call.dst, g);
    }
    if (!pads(*call.spec)) {
      flatten_images({&call_.src, &call_.dst, &call_.full_bias, &call_.residual});
    }
    const shape& size = call_.dst.size;
    if (size.h == 0 || size.w == 0) return;
    const index_t pixels = block_pixels(size_, call.src.bits != 32);
    // Planes are transposed fastest in whole pieces.
    const index_t unit = call.src.channel_run() == 1 ? 8 : 1;
    block_.w = lesser(lesser(round_up(even_share(size.w, pixels), unit), pixels), size.w);
    block_.h = even_share(size.h, pixels / block_.w);
    const tensor& src = call_.src;
    const bool has_pairs =
        src.channels_last || (src.block() >= 2 && (g.groups == 1 || size_.inputs % 2 == 0));
    stages_ = src.bits != 32 || !has_pairs || pads(*call.spec) || !has_long_lines(src);
    tasks_ = {{size.n, divide_up(size.h, block_.h), divide_up(size.w, block_.w), g.groups,
               size_.panels.count}};
  }

  [[nodiscard]] bool has_long_lines(const tensor& whole) const {
    return block_.h == 1 || block_.w >= long_row || whole.step.row == block_.w * whole.step.pixel;
  }

  [[nodiscard]] input_words in_place(const patch& block) const {
    const tensor& src = call_.src;
    return {reinterpret_cast<const std::byte*>(src.at<float>(block.n, block.c, block.y, block.x)),
            4 * src.step.pixel, 4 * src.step.row, size_.depth, steps_.from(block.c)};
  }

  input_words stage(const patch& block, std::byte* scratch) const {
    const index_t pitch = staged_pitch(size_);
    const index_t count = block.pixels() * pitch;
    const index_t pixel_step = pitch * (4 / depth);
    const input_words staged{scratch, pixel_step, block.columns * pixel_step, size_.depth};
    if constexpr (depth > 1) {
      const tensor& src = call_.src;
      if (src.channels_last && src.step.pixel == pitch && size_.inputs == pitch &&
          !pads(*call_.spec) && (block.rows == 1 || src.step.row == block.columns * pitch)) {
        codes_to_words<depth>(*call_.spec, src.at<std::byte>(block.n, block.c, block.y, block.x),
                              scratch, count);
        return staged;
      }
    }
    std::byte* const read = scratch + (depth == 2 ? round_up(count, vector_bytes) : 0);
    packed_pixels target(read, pitch, block);
    patch inside = block;
    if (pads(*call_.spec)) {
      std::memset(read, call_.spec->quantization.src.zero_point,
                  static_cast<std::size_t>(count * read_bytes));
      const interval rows =
          steps_inside(block.y - area_.rows.first, 1, block.rows, area_.rows.size());
      const interval columns =
          steps_inside(block.x - area_.columns.first, 1, block.columns, area_.columns.size());
      inside.y += rows.first - area_.rows.first;
      inside.x += columns.first - area_.columns.first;
      inside.rows = rows.size();
      inside.columns = columns.size();
      target.data += ((rows.first * target.row) + (columns.first * pitch)) * read_bytes;
    }
    if (inside.pixels() > 0) io_.read_src(call_.src, inside, target);
    if constexpr (depth > 1) codes_to_words<depth>(*call_.spec, read, scratch, count);
    return staged;
  }

  void multiply(const patch& block, const input_words& inputs, index_t group, interval panel,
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
    if (writes_in_place(whole, pitch, job)) {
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
    whole.for_each_part(finish_capacity / pitch, [&](const patch& part, index_t /*before*/) {
      job.inputs.first = inputs.first + ((part.y - block.y) * inputs.row_step) +
                         ((part.x - block.x) * inputs.pixel_step);
      multiply_lines(job, panel.size(), part, part.columns * job.out_step);
      io_.finish(call_, io_, part, sums, pitch);
    });
  }

  // True when tiles can finish the patch themselves. Then it tells `job` how.
  bool writes_in_place(const patch& whole, index_t pitch, row_product& job) const {
    const tensor& dst = call_.dst;
    if (!has_long_lines(dst)) return false;
    const bool has_planar_pieces =
        ExtraStore && dst.block() == 4 && whole.c % 4 == 0 && whole.channels == pitch;
    if constexpr (depth == 1) {
      if (dst.bits != 32 || !ends_with_clamp(call_) ||
          !(has_planar_pieces || in_whole_vectors(dst, whole)))
        return false;
      job.bounds = tile_clamp(call_.spec->activation);
      // Short sums have no time to spare for it.
      job.fetches_outputs = dst.bytes > distant_bytes && size_.depth >= 32 && !has_planar_pieces;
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

  [[gnu::noinline]] static void multiply_lines(const row_product& first, index_t width,
                                               const patch& part, index_t out_row_step) {
    const bool adjoin = first.inputs.row_step == part.columns * first.inputs.pixel_step &&
                        out_row_step == part.columns * first.out_step;
    for (index_t y = 0; y < (adjoin ? 1 : part.rows); ++y) {
      row_product job = first;
      job.inputs.first += y * job.inputs.row_step;
      job.out += y * out_row_step;
      multiply_panel<Products, ExtraStore>(job, width, adjoin ? part.pixels() : part.columns);
    }
  }

  byte_requantizer requantize_;  // Only for tiles that apply it themselves.
  conv_call call_;               // With the tensors cut to the pixels that take part.
  const conv_io& io_;
  product_shape<Products> size_;
  sampled_area area_;
  block_steps steps_;
  bool stages_ = true;
  size2 block_ = 1;
  task_grid<5> tasks_{};
};

// A stride skips input pixels, and their gradient is zero.
struct conv1x1_data_gradient {
  const tensor& dst;

  static void launch(const conv_call& call, const conv_io& io) {
    const shape& size = call.dst.size;
    if (call.spec->geometry.stride != 1) {
      run_tasks(call.crew, size.n * size.h, checked(size.n) * size.h * size.w * (size.c / lanes),
                conv1x1_data_gradient{call.dst});
    }
    conv1x1_product<float_products>::launch(call, io);
  }

  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    const index_t bytes = dst.bits / 8;
    for (index_t row = first; row < last; ++row) {
      for (index_t c = 0; c < dst.size.c; c += dst.channel_run()) {
        fill_runs({dst.data + (dst.offset(row / dst.size.h, c, row % dst.size.h, 0) * bytes),
                   dst.step.pixel * bytes},
                  0, dst.channel_run() * bytes, dst.size.w);
      }
    }
  }
};
