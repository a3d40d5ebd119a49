// conv1x1 and its data gradient: blocks of pixels by panels of output channels.

template <class Products, bool ExtraStore = false>
class conv1x1_product {
  static constexpr int depth = Products::depth;
  static constexpr index_t read_bytes = depth == 1 ? 4 : 1;

  // Of staged pixels, in elements.
  static constexpr index_t staged_pitch(const product_shape<Products>& size) {
    return round_up(size.inputs, depth == 1 ? lanes : 4);
  }

 public:
  static constexpr void describe(conv_spec& spec) {
    const product_shape<Products> size(spec);
    const shape& out = spec.geometry.output;
    const index_t pixels = lesser(size.block_pixels(), out.n * out.h * out.w);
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
      multiply_(block, inputs, group, size_.panels[panel], scratch);
    }
  }

 private:
  static bool pads(const conv_spec& spec) {
    return spec.role == conv_role::forward && spec.geometry.pad != padding{};
  }

  conv1x1_product(const conv_call& call, const conv_io& io)
      : call_(call),
        io_(io),
        size_(*call.spec),
        multiply_(call_, io, size_),
        area_(call.spec->geometry),
        steps_(call.src) {
    const conv_geometry& g = call.spec->geometry;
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
    const index_t pixels = size_.block_pixels(call.src.bits != 32);
    // Planes are transposed fastest in whole pieces.
    const index_t unit = call.src.channel_run() == 1 ? 8 : 1;
    block_.w = lesser(lesser(round_up(even_share(size.w, pixels), unit), pixels), size.w);
    block_.h = even_share(size.h, pixels / block_.w);
    const tensor& src = call_.src;
    const bool has_pairs =
        src.channels_last || (src.block() >= 2 && (g.groups == 1 || size_.inputs % 2 == 0));
    stages_ = src.bits != 32 || !has_pairs || pads(*call.spec) || !has_long_lines(src, block_);
    tasks_ = {{size.n, divide_up(size.h, block_.h), divide_up(size.w, block_.w), g.groups,
               size_.panels.count}};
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

  conv_call call_;  // With the tensors cut to the pixels that take part.
  const conv_io& io_;
  product_shape<Products> size_;
  panel_product<Products, ExtraStore> multiply_;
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
