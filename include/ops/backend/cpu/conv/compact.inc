// What the compact kernels share. Under -Os they take the place of the forward f32 kernels in
// run-time plans, with one tile each in place of a dozen, and no staging.

template <class Config>
concept is_compact =
#ifdef __OPTIMIZE_SIZE__
    !is_scheduled<Config> && Config::operation::role == conv_role::forward &&
    std::is_same_v<typename Config::src, f32> &&
    (block_of<typename Config::src_layout> == all_channels ||
     block_of<typename Config::src_layout> >= lanes);
#else
    false;
#endif

// Vectors of one set of channels, in the neighbouring pixels of a row.
[[gnu::noinline]] inline void store_compact(const conv_call& call, const patch& part,
                                            const floats* sums) {
  const tensor& dst = call.dst;
  const tile_clamp bounds =
      ends_with_clamp(call) ? tile_clamp(call.spec->activation) : tile_clamp{};
  const floats low = splat(bounds.low);
  const floats high = splat(bounds.high);
  const floats* const end = sums + part.columns;
  const index_t step = dst.step.pixel;
  auto* out = dst.at<float>(part.n, part.c, part.y, part.x);
  // A group of conv1x1 may start within a block, and go on in the next.
  const index_t adjacent = dst.channels_last
                               ? part.channels
                               : lesser(part.channels, dst.block() - (part.c & (dst.block() - 1)));
  if (adjacent == lanes) {
    do {
      store(out, clamp(*sums, low, high));
      out += step;
    } while (++sums != end);
    return;
  }
  for (; sums != end; ++sums, out += step) {
    const floats v = clamp(*sums, low, high);
    store_first(out, v, adjacent);
    for (index_t i = adjacent; i < part.channels; ++i) out[dst.step.plane - dst.block() + i] = v[i];
  }
}

template <bool IsNonlinear>
void finish_compact(const conv_call& call, const patch& part) {
  if (!ends_with_clamp(call)) finish_in_place<IsNonlinear>(call, part);
  clear_padding_lanes(call.dst, part, 0);
}
