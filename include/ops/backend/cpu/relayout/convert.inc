// Converting a run of elements, with the bits of the reference backend.

template <class Src, class Dst>
class converter {
  using src_element = storage_t<Src>;
  using dst_element = storage_t<Dst>;

 public:
  converter(const relayout_spec& spec, index_t channel)
      : src_(spec.problem.src),
        dst_(spec.problem.dst),
        is_affine_(spec.is_affine()),
        scale_(spec.problem.scale.at_or(channel, 1)),
        offset_(spec.problem.offset.at_or(channel, 0)),
        range_(Dst{}, dst_.zero_point) {}

  [[nodiscard, gnu::always_inline]] vector_of<dst_element> operator()(
      vector_of<src_element> in) const {
    floats v;
    if constexpr (dtype(Src{}).is_float()) {
      v = in;
    } else if constexpr (dtype(Src{}).is_quantized()) {
      if constexpr (std::is_same_v<Src, qs4>) in = (in ^ 8) - 8;
      v = rounded_product(to_floats(in - src_.zero_point), splat(src_.scale));
    } else {
      v = to_floats(in);
    }
    if (is_affine_) v = rounded_product(v, splat(scale_)) + offset_;
    if constexpr (dtype(Dst{}).is_float()) {
      return v;
    } else if constexpr (dtype(Dst{}).is_quantized()) {
      return round_half_away(pinned(range_.saturate(v / dst_.scale))) + dst_.zero_point;
    } else {
      return round_to_ints(range_.saturate(v));
    }
  }

 private:
  quantizer src_;
  quantizer dst_;
  bool is_affine_;
  float scale_;
  float offset_;
  code_range range_;
};

// 4-bit codes come and go one to a byte.
template <class Src, class Dst>
void convert_run(const relayout_spec& spec, index_t channel, const void* from, void* to,
                 index_t count) {
  const converter<Src, Dst> convert(spec, channel);
  const auto* in = static_cast<const storage_t<Src>*>(from);
  auto* out = static_cast<storage_t<Dst>*>(to);
  for (; count >= lanes; count -= lanes, in += lanes, out += lanes) store(out, convert(load(in)));
  if (count > 0) store_first(out, convert(load_first(in, count)), count);
}

using convert_function = void (*)(const relayout_spec&, index_t, const void*, void*, index_t);

// Calls `visit(c, y, x, count)` on each longest run of a patch that is contiguous in both tensors,
// which have one layout. A run includes padding lanes.
template <class Visit>
void for_each_run(const tensor& a, const tensor& b, patch part, const Visit& visit) {
  const index_t run = a.channels_last ? part.channels : a.block();
  const bool dense = a.step.pixel == run && b.step.pixel == run;
  if (a.step.row == part.columns * a.step.pixel) part.join_rows_if_adjoining(b);
  const index_t together = dense ? part.columns : 1;
  for (index_t c = part.c; c < part.c + part.channels; c += run) {
    for (index_t y = part.y; y < part.y + part.rows; ++y) {
      for (index_t x = part.x; x < part.x + part.columns; x += together)
        visit(c, y, x, together * run);
    }
  }
}
