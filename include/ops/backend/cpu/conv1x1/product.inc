// conv1x1 and its data gradient: blocks of pixels by panels of output channels.

// How a call is cut into blocks of pixels.
struct conv1x1_blocks {
  conv_call call;  // With the tensors cut to the pixels that take part.
  sampled_area area;
  bool is_padded;
  bool is_staged = true;
  size2 block = 1;

  // Blocks have at most about `pixels`.
  [[gnu::noinline]] constexpr conv1x1_blocks(const conv_call& whole, index_t pixels)
      : call(whole),
        area(whole.spec->geometry),
        is_padded(whole.spec->role == conv_role::forward && whole.spec->geometry.pad != padding{}) {
    const conv_geometry& g = call.spec->geometry;
    if (call.spec->role == conv_role::forward) {
      call.src = area.of_input(whole.src, g);
    } else {
      call.src = area.of_output(whole.src);
      call.dst = area.of_input(whole.dst, g);
    }
    if (!is_padded) flatten_images({&call.src, &call.dst, &call.full_bias, &call.residual});
    const shape& size = call.dst.size;
    if (size.h == 0 || size.w == 0) return;
    const tensor& src = call.src;
    // Planes are transposed fastest in whole pieces.
    const index_t unit = src.channel_run() == 1 ? 8 : 1;
    block.w = lesser(lesser(round_up(even_share(size.w, pixels), unit), pixels), size.w);
    block.h = even_share(size.h, pixels / block.w);
    const index_t inputs = call.spec->src_shape().c / g.groups;
    const bool has_pairs =
        src.channels_last || (src.block() >= 2 && (g.groups == 1 || inputs % 2 == 0));
    is_staged = src.bits != 32 || !has_pairs || is_padded || !has_long_lines(src, block);
  }
};

template <class Products, bool ExtraStore = false>
class conv1x1_product {
  static constexpr int depth = Products::depth;
  static constexpr index_t read_bytes = depth == 1 ? 4 : 1;

  // Of staged pixels, in elements.
  static constexpr index_t staged_pitch(const shape_of<Products>& size) {
    return round_up(size.inputs, depth == 1 ? lanes : 4);
  }

 public:
  static constexpr void describe(conv_spec& spec) {
    const shape_of<Products> size(spec);
    const shape& out = spec.geometry.output;
    const index_t pixels = lesser(block_pixels(size), out.n * out.h * out.w);
    const checked staged = checked(staged_pitch(size)) * pixels * (4 / depth) + (4 * vector_bytes);
    spec.workspace.per_worker = staged.in_whole_cache_lines() + sums_bytes;
  }

  [[gnu::noinline]] static void launch(const conv_call& call, const conv_io& io,
                                       line_multiplier tiles) {
    const conv1x1_product job(call, io, tiles);
    if (job.call_.dst.size.h == 0 || job.call_.dst.size.w == 0) return;
    run_tasks(call.workers, job.tasks_.count(), nanoseconds_of(*call.spec, depth), job);
  }

  void run(index_t first, index_t last, std::byte* scratch) const {
    const shape& size = call_.dst.size;
    auto at = tasks_.position(first);
    input_words inputs{};
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [n, row, column, group, panel] = at;
      const index_t y = row * blocks_.block.h;
      const index_t x = column * blocks_.block.w;
      const patch block{n,
                        group * size_.inputs,
                        y,
                        x,
                        size_.inputs,
                        lesser(blocks_.block.h, size.h - y),
                        lesser(blocks_.block.w, size.w - x)};
      if (task == first || panel == 0) {
        inputs = is_staged_ ? stage(block, scratch + sums_bytes) : in_place(block);
      }
      multiply_(block, inputs, group, size_.panels[panel], scratch);
    }
  }

 private:
  conv1x1_product(const conv_call& call, const conv_io& io, line_multiplier tiles)
      : io_(io),
        size_(*call.spec),
        blocks_(call, block_pixels(size_, call.src.bits != 32)),
        multiply_(call_, io, size_, tiles),
        steps_(call.src),
        is_staged_(blocks_.is_staged && !has_words_of_codes()) {
    const shape& size = call_.dst.size;
    tasks_ = {{size.n, divide_up(size.h, blocks_.block.h), divide_up(size.w, blocks_.block.w),
               call.spec->geometry.groups, size_.panels.count}};
  }

  // True when the tensor holds its codes just as products of quads take them.
  [[nodiscard]] bool has_words_of_codes() const {
    return depth == 4 && sign_flip(*call_.spec) == 0 && call_.src.channels_last &&
           size_.inputs % 4 == 0 && !blocks_.is_padded && has_long_lines(call_.src, blocks_.block);
  }

  [[nodiscard]] input_words in_place(const patch& block) const {
    const tensor& src = call_.src;
    return {src.data + (read_bytes * src.offset(block.n, block.c, block.y, block.x)),
            read_bytes * src.step.pixel, read_bytes * src.step.row, size_.depth,
            steps_.from(block.c)};
  }

  input_words stage(const patch& block, std::byte* scratch) const {
    const index_t pitch = staged_pitch(size_);
    const index_t count = block.pixels() * pitch;
    const index_t pixel_step = pitch * (4 / depth);
    const input_words staged{scratch, pixel_step, block.columns * pixel_step, size_.depth};
    if constexpr (depth > 1) {
      const tensor& src = call_.src;
      if (src.channels_last && src.step.pixel == pitch && size_.inputs == pitch &&
          !blocks_.is_padded && (block.rows == 1 || src.step.row == block.columns * pitch)) {
        codes_to_words<depth>(*call_.spec, src.at<std::byte>(block.n, block.c, block.y, block.x),
                              scratch, count);
        return staged;
      }
    }
    std::byte* const read = scratch + (depth == 2 ? round_up(count, vector_bytes) : 0);
    packed_pixels target(read, pitch, block);
    patch inside = block;
    if (blocks_.is_padded) {
      std::memset(read, call_.spec->quantization.src.zero_point,
                  static_cast<std::size_t>(count * read_bytes));
      const interval rows =
          steps_inside(block.y - blocks_.area.rows.first, 1, block.rows, blocks_.area.rows.size());
      const interval columns = steps_inside(block.x - blocks_.area.columns.first, 1, block.columns,
                                            blocks_.area.columns.size());
      inside.y += rows.first - blocks_.area.rows.first;
      inside.x += columns.first - blocks_.area.columns.first;
      inside.rows = rows.size();
      inside.columns = columns.size();
      target.data += ((rows.first * target.row) + (columns.first * pitch)) * read_bytes;
    }
    if (inside.pixels() > 0) io_.read_src(call_.src, inside, target);
    if constexpr (depth > 1) codes_to_words<depth>(*call_.spec, read, scratch, count);
    return staged;
  }

  const conv_io& io_;
  shape_of<Products> size_;
  conv1x1_blocks blocks_;
  const conv_call& call_ = blocks_.call;
  panel_product<Products, ExtraStore> multiply_;
  block_steps steps_;
  bool is_staged_;
  task_grid<5> tasks_{};
};

// A stride skips input pixels, and their gradient is zero.
struct conv1x1_data_gradient {
  const tensor& dst;

  static void launch(const conv_call& call, const conv_io& io) {
    const shape& size = call.dst.size;
    if (call.spec->geometry.stride != 1) {
      run_tasks(call.workers, size.n * size.h, checked(size.n) * size.h * size.w * (size.c / lanes),
                conv1x1_data_gradient{call.dst});
    }
    conv1x1_product<float_products>::launch(call, io,
                                            &multiply_panel<float_products, false, any_tiles>);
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
