// f32 conv1x1 in NCHW without transposes: the lanes are pixels, and the weights are broadcast out
// of the same panels. A strip of pixels is copied into scratch by the first tile that reads it,
// because planes often lie a multiple of the cache's size apart.

struct planar_tile {
  const float* src;
  index_t src_plane;
  floats* strip;
  index_t depth;
  const float* weights;
  index_t weights_step;
  const float* bias;  // Null to go on from the sums in `dst`.
  float* dst;
  index_t dst_plane;
  index_t outputs;  // At least 1, and maybe more than the tile has.
  tile_clamp bounds;
};

template <int Width, bool Copies>
[[gnu::noinline]] void multiply_strip(const planar_tile& job) {
  constexpr index_t ahead = 2 * widest_strip * lanes;
  floats sums[planar_outputs * Width];
  float* out = job.dst;
#pragma GCC unroll 8
  for (int i = 0; i < planar_outputs; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < Width; ++j) {
      sums[(i * Width) + j] = job.bias != nullptr ? splat(job.bias[i]) : load(out + (j * lanes));
      if (j * vector_bytes % cache_line == 0) __builtin_prefetch(out + ahead + (j * lanes), 1);
    }
    out = opaque(out + (i + 1 < lesser(job.outputs, planar_outputs) ? job.dst_plane : 0));
  }
  const float* src = job.src;
  const float* weights = job.weights;
  const index_t src_plane = job.src_plane;
  const index_t weights_step = job.weights_step;
  floats* strip = job.strip;
  const floats* const end = strip + (job.depth * Width);
  do {
    floats inputs[Width];
#pragma GCC unroll 4
    for (int j = 0; j < Width; ++j) {
      inputs[j] = pinned(Copies ? load(src + (j * lanes)) : strip[j]);
      if constexpr (Copies) {
        strip[j] = inputs[j];
        if (j * vector_bytes % cache_line == 0) __builtin_prefetch(src + ahead + (j * lanes), 0, 2);
      }
    }
#pragma GCC unroll 32
    for (int t = 0; t < planar_outputs * Width; ++t)
      sums[t] = accumulate(sums[t], inputs[t % Width], splat(weights[t / Width]));
    strip += Width;
    weights += weights_step;
    src += src_plane;
  } while (strip != end);
  job.bounds(sums);
  // Backwards, so that a row past the last is overwritten by it.
  const index_t outputs = job.outputs;
  const index_t dst_plane = job.dst_plane;
#pragma GCC unroll 8
  for (int i = planar_outputs - 1; i >= 0; --i) {
#pragma GCC unroll 4
    for (int j = 0; j < Width; ++j) store(out + (j * lanes), pinned(sums[(i * Width) + j]));
    out = opaque(out - (i < outputs ? dst_plane : 0));
  }
}

inline constexpr index_t planar_scratch_bytes = planar_depth * widest_strip * vector_bytes;

// Unless their unused lanes cost more than transposing both tensors would.
constexpr bool suits_planar_tiles(const conv_call& call) {
  const conv_geometry& g = call.spec->geometry;
  if (g.stride != 1 || g.pad != padding{} || call.src.step.pixel != 1 || call.dst.step.pixel != 1)
    return false;
  // Its sums grow in the output, which has no room for the totals of several blocks.
  if (g.group_inputs() > product_block_terms) return false;
  const bool joins = call.src.rows_adjoin() && call.dst.rows_adjoin() &&
                     call.full_bias.rows_adjoin() && call.residual.rows_adjoin();
  const index_t pixels = g.output.w * (joins ? g.output.h : 1);
  const index_t narrower = lesser(g.group_inputs(), g.group_outputs());
  return pixels >= 2 * lanes && (round_up(pixels, lanes) - pixels) * narrower <= lanes * pixels;
}

template <bool HasEpilogue, bool IsNonlinear>
class planar_conv1x1 {
 public:
  [[gnu::noinline]] static status launch(const conv_call& call) {
    const planar_conv1x1 job(call);
    run_tasks(call.workers, job.tasks_.count(), nanoseconds_of(*call.spec), job);
    return {};
  }

  // A task is some strips of one row of one group. The last strip overlaps its neighbour.
  void run(index_t first, index_t last, std::byte* scratch) const {
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [n, y, group, share] = at;
      const index_t left = share * task_pixels;
      const index_t right = share + 1 == tasks_.extents[3] ? call_.dst.size.w : left + task_pixels;
      for (index_t x = left; x < right;) {
        const index_t vectors = divide_up(right - x, lanes);
        const bool is_short = vectors == 4 || vectors <= 2 || right < widest_strip * lanes;
        const index_t width = is_short ? 2 : widest_strip;
        const patch strip{n, group, y, lesser(x, right - (width * lanes)), 0, 0, 0};
        width == 2 ? multiply<2>(strip, scratch) : multiply<widest_strip>(strip, scratch);
        x += width * lanes;
      }
      if constexpr (HasEpilogue) {
        if (ends_with_clamp(call_)) continue;
        finish_in_place<IsNonlinear>(
            call_, {n, group * size_.outputs, y, left, size_.outputs, 1, right - left});
      }
    }
  }

 private:
  static constexpr index_t task_pixels = 2 * widest_strip * lanes;

  explicit planar_conv1x1(const conv_call& call) : call_(call), size_(*call.spec) {
    flatten_images({&call_.src, &call_.dst, &call_.full_bias, &call_.residual});
    const shape& size = call_.dst.size;
    tasks_ = {{size.n, size.h, call.spec->geometry.groups, greater(size.w / task_pixels, 1)}};
  }

  // `at.c` is the group.
  template <int Width>
  void multiply(const patch& at, std::byte* scratch) const {
    const auto* const bias =
        reinterpret_cast<const float*>(channel_table(call_).starts()) + (at.c * size_.outputs);
    planar_tile tile{};
    tile.src_plane = call_.src.step.plane;
    tile.dst_plane = call_.dst.step.plane;
    tile.strip = reinterpret_cast<floats*>(scratch);
    for (index_t c = 0; c < size_.inputs; c += pass_depth_) {
      tile.src = call_.src.at<float>(at.n, (at.c * size_.inputs) + c, at.y, at.x);
      tile.dst = call_.dst.at<float>(at.n, at.c * size_.outputs, at.y, at.x);
      tile.depth = lesser(pass_depth_, size_.inputs - c);
      if (c + tile.depth == size_.inputs && ends_with_clamp(call_))
        tile.bounds = tile_clamp(call_.spec->activation);
      const auto* panel =
          reinterpret_cast<const float*>(call_.filter + size_.offset(at.c, 0).value());
      for (index_t p = 0, o = 0; p < size_.panels.count; ++p) {
        tile.weights_step = size_.panels[p].size() * lanes;
        tile.weights = panel + (c * tile.weights_step);
        for (const index_t end = lesser(o + tile.weights_step, size_.outputs); o < end;
             o += planar_outputs) {
          tile.bias = c == 0 ? bias + o : nullptr;
          tile.outputs = end - o;
          o == 0 ? multiply_strip<Width, true>(tile) : multiply_strip<Width, false>(tile);
          tile.weights += planar_outputs;
          tile.dst += planar_outputs * tile.dst_plane;
        }
        panel += size_.inputs * tile.weights_step;
      }
    }
  }

  conv_call call_;  // With each image as one row, where its rows adjoin.
  shape_of<float_products> size_;
  index_t pass_depth_ = even_share(size_.inputs, planar_depth);
  task_grid<4> tasks_{};
};
