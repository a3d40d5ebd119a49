// The compact conv1x1: one tile of pixels of a row by two vectors of outputs. Where either runs
// out, the tile computes what is not stored.

template <bool IsNonlinear>
class compact_conv1x1 {
 public:
  static constexpr void describe(conv_spec& spec) {
    spec.is_compact = true;
    spec.table_bytes = channel_table::bytes(spec);
    spec.filter_bytes =
        checked(round_up(spec.geometry.group_outputs(), panel)) * spec.geometry.input.c * 4;
    spec.pack = &pack;
    spec.run = &launch;
  }

  // A task is some pixels of a row, with all their channels.
  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    const shape& size = call_.dst.size;
    for (auto at = tasks_.position(first); first < last; ++first, tasks_.advance(at)) {
      const auto [n, y, share] = at;
      const index_t x = share * compact_task_pixels;
      const patch part{n, 0, y, x, size.c, 1, lesser(compact_task_pixels, size.w - x)};
      const auto* weights = reinterpret_cast<const floats*>(call_.filter);
      for (index_t c = 0, input = 0; c < size.c; c += outputs_, input += inputs_) {
        for (index_t o = 0; o < outputs_; o += panel, weights += 2 * inputs_)
          multiply({n, c + o, y, x, outputs_ - o, 1, part.columns}, input, weights);
      }
      finish_compact<IsNonlinear>(call_, part);
    }
  }

 private:
  static constexpr index_t panel = 2 * lanes;
  static constexpr int height = tile_pixels(2);

  static void pack(const conv_spec& spec, const plain_weights& given, std::byte* table,
                   std::byte* filter) {
    pack_table<f32, f32>(spec, given, table);
    const index_t outputs = spec.geometry.group_outputs();
    auto* packed = reinterpret_cast<float*>(filter);
    for (index_t c = 0; c < spec.filter.outputs; c += outputs) {
      for (index_t o = 0; o < outputs; o += panel) {
        for (index_t i = 0; i < spec.filter.inputs; ++i, packed += panel) {
          for (index_t l = 0; l < lesser(panel, outputs - o); ++l)
            packed[l] = static_cast<const float*>(given.filter)[given.position(c + o + l, i, 0, 0)];
        }
      }
    }
  }

  static status launch(const conv_call& call) {
    const compact_conv1x1 job(call);
    run_tasks(call.workers, job.tasks_.count(), nanoseconds_of(*call.spec), job);
    return {};
  }

  explicit compact_conv1x1(const conv_call& call)
      : call_(call),
        table_(call),
        inputs_(call.spec->filter.inputs),
        outputs_(call.spec->geometry.group_outputs()) {
    const conv_geometry& g = call.spec->geometry;
    if (g.stride == 1 && g.pad == padding{})
      flatten_images({&call_.src, &call_.dst, &call_.full_bias, &call_.residual});
    const shape& size = call_.dst.size;
    tasks_ = {{size.n, size.h, divide_up(size.w, compact_task_pixels)}};
  }

  // `part.channels` counts the outputs that are left in the group.
  [[gnu::noinline]] void multiply(const patch& part, index_t input, const floats* weights) const {
    const conv_geometry& g = call_.spec->geometry;
    const tensor& src = call_.src;
    const index_t y = (part.y * g.stride.h) - g.pad.top;
    const bool has_row = interval{0, src.size.h}.contains(y);
    const float* const row = src.at<float>(part.n, 0, has_row ? y : 0, 0);
    const auto* const starts = reinterpret_cast<const float*>(table_.starts()) + part.c;
    for (index_t x = part.x; x < part.x + part.columns; x += height) {
      // A pixel of padding reads any other, and gets the bias alone.
      const float* pixels[height];
      bool is_inside[height];
      for (int i = 0; i < height; ++i) {
        const index_t column = ((x + i) * g.stride.w) - g.pad.left;
        is_inside[i] = has_row && interval{0, src.size.w}.contains(column);
        pixels[i] = row + (is_inside[i] ? column * src.step.pixel : 0);
      }
      floats done[2][height];
      if (rarely(inputs_ > product_block_terms)) {
        sum_tile_by_blocks(pixels, input, weights, done);
      } else {
        sum_tile(pixels, {input, input + inputs_}, weights, done);
      }
      for (index_t j = 0; j < 2 && j * lanes < part.channels; ++j) {
        for (int i = 0; i < height; ++i)
          done[j][i] = load(starts + (j * lanes)) + (is_inside[i] ? done[j][i] : floats{});
        store_compact(
            call_,
            {part.n, part.c + (j * lanes), part.y, x, lesser(lanes, part.channels - (j * lanes)), 1,
             lesser(height, part.x + part.columns - x)},
            done[j]);
      }
    }
  }

  [[gnu::noinline]] void sum_tile_by_blocks(const float* const (&pixels)[height], index_t input,
                                            const floats* weights,
                                            floats (&done)[2][height]) const {
    long_sum sums[2][height];
    for (index_t i = 0; i < inputs_; i += product_block_terms) {
      sum_tile(pixels, {input + i, input + lesser(i + product_block_terms, inputs_)},
               weights + (2 * i), done);
      for (int t = 0; t < 2 * height; ++t) sums[t % 2][t / 2].add(done[t % 2][t / 2]);
    }
    for (int t = 0; t < 2 * height; ++t) done[t % 2][t / 2] = sums[t % 2][t / 2].value();
  }

  [[gnu::noinline]] void sum_tile(const float* const (&given)[height], interval inputs,
                                  const floats* weights, floats (&done)[2][height]) const {
    const float* pixels[height];
    floats sums[2 * height];
#pragma GCC unroll 8
    for (int i = 0; i < height; ++i) {
      pixels[i] = opaque(given[i]);
      sums[i] = sums[height + i] = floats{};
    }
    const tensor& src = call_.src;
    for (auto [c, last] = inputs; c < last;) {
      const index_t run =
          src.channels_last ? last - c : lesser(last, (c | (src.block() - 1)) + 1) - c;
      index_t offset = src.channel_offset(c);
      c += run;
      const floats* const end = weights + (2 * run);
      do {
        const floats first = pinned(load_as<floats>(weights));
        const floats second = pinned(load_as<floats>(weights + 1));
#pragma GCC unroll 8
        for (int i = 0; i < height; ++i) {
          const floats value = splat(pixels[i][offset]);
          sums[i] = accumulate(sums[i], value, first);
          sums[height + i] = accumulate(sums[height + i], value, second);
        }
        pin_each(sums);
        offset = opaque(offset + 1);
        weights += 2;
      } while (weights != end);
    }
#pragma GCC unroll 16
    for (int t = 0; t < 2 * height; ++t) done[t / height][t % height] = sums[t];
  }

  conv_call call_;  // With each image as one row, where it can be.
  channel_table table_;
  index_t inputs_;  // Of one group.
  index_t outputs_;
  task_grid<3> tasks_{};
};
