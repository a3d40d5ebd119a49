// 8-bit depthwise in NHWC, for maps that are small beside their window: staging those would cost
// more than their products. It takes one output at a time, and its sums are four vectors of
// channels.

template <class Products>
class pixelwise_codes {
  static constexpr int depth = Products::depth;

 public:
  static constexpr bool suits(const conv_call& call) {
    const conv_geometry& g = call.spec->geometry;
    return g.output.w <= 4 * g.dilation.w && g.group_outputs() == 1 && g.output.c >= vector_bytes &&
           byte_requantizer::suits(*call.spec) && !has_addends(call);
  }

  [[gnu::noinline]] static status launch(const conv_call& call) {
    run_tasks(call.workers, call.dst.size.n * call.dst.size.h, nanoseconds_of(*call.spec),
              pixelwise_codes(call));
    return {};
  }

  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    const shape& size = call_.dst.size;
    for (index_t row = first; row < last; ++row) {
      for (index_t x = 0; x < size.w; ++x) sum_pixel(row / size.h, row % size.h, x);
    }
  }

 private:
  explicit pixelwise_codes(const conv_call& call)
      : requantize_(call),
        call_(call),
        axes_(*call.spec),
        table_(call),
        group_step_(group_weight_bytes(call.spec->geometry, lanes, depth).value()) {}

  [[gnu::always_inline]] void sum_pixel(index_t n, index_t y, index_t x) const {
    const pixel_window window(axes_.down, axes_.across, y, x);
    // Quads have their zero point in the bias, so they must read the padding.
    const interval columns = depth == 4 ? interval{0, axes_.across.taps} : window.columns;
    const interval lines = depth == 4 ? interval{0, divide_up(axes_.down.taps, depth)}
                                      : interval{window.rows.first / 2, (window.rows.last + 1) / 2};
    const index_t row_step = axes_.down.dilation * call_.src.step.row;
    const index_t column_step = axes_.across.dilation * call_.src.step.pixel;
    const std::byte* const corner = call_.src.at<std::byte>(n, 0, window.origin.h, window.origin.w);
    auto* const out = call_.dst.at<std::byte>(n, 0, y, x);
    const std::uint8_t zero = flipped_zero_point(*call_.spec);
    const words flip = words{} + in_each_byte(sign_flip(*call_.spec));
    const words zeros = words{} + in_each_byte(zero);
    const index_t group_step = group_step_;
    const index_t channels = call_.dst.size.c;
    const index_t last = round_up(channels, lanes) - vector_bytes;
    for (index_t next = 0; next < last + vector_bytes; next += vector_bytes) {
      const index_t c = lesser(next, last);
      const index_t bytes = lesser(channels - c, vector_bytes);
      code_sums sums;
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) sums[i] = load_as<words>(table_.starts() + c + (i * lanes));
      for (index_t line = lines.first; line < lines.last; ++line) {
        const std::byte* weights = call_.filter + (c / lanes * group_step) +
                                   (((line * axes_.across.taps) + columns.first) * vector_bytes);
        const std::byte* in =
            corner + (line * depth * row_step) + (columns.first * column_step) + c;
        for (index_t k = columns.first; k < columns.last;
             ++k, in += column_step, weights = opaque(weights + vector_bytes)) {
          const bool is_inside = depth == 2 || window.columns.contains(k);
          words rows[depth];
#pragma GCC unroll 4
          for (int r = 0; r < depth; ++r) {
            rows[r] = is_inside && window.rows.contains((line * depth) + r)
                          ? pixels_to_pieces(load_codes(in + (r * row_step), bytes)) ^ flip
                          : zeros;
          }
          code_sums inputs;
          rows_to_words(rows, zero, inputs);
#pragma GCC unroll 4
          for (int i = 0; i < 4; ++i)
            sums[i] = Products::add(sums[i], inputs[i], load_as<words>(weights + (i * group_step)));
        }
      }
      const words codes = pieces_to_pixels(requantize_.channels(sums, table_.multipliers() + c));
      rarely(bytes < vector_bytes) ? store_bytes(out + c, codes, bytes)
                                   : store_whole(out + c, codes);
    }
  }

  [[gnu::always_inline]] static words load_codes(const std::byte* from, index_t bytes) {
    return rarely(bytes < vector_bytes) ? load_bytes(from, bytes) : load_as<words>(from);
  }

  [[gnu::always_inline]] static void rows_to_words(words (&rows)[depth], std::uint8_t zero,
                                                   code_sums& inputs) {
    pack_planes<1>(rows);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      inputs[i] = depth == 4   ? rows[i % depth]
                  : i % 2 == 0 ? centred_pairs<0>(rows[i / 2], zero)
                               : centred_pairs<1>(rows[i / 2], zero);
    }
  }

  byte_requantizer requantize_;
  const conv_call& call_;
  window_axes axes_;
  channel_table table_;
  index_t group_step_;
};
