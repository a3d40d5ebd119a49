// What batch_matmul and attention share: packing a right factor as it is needed, and conv1x1's tile
// with rows for pixels. Integers are multiplied as pairs of 16 bits.

template <class Dtype>
struct plain_product {
  static constexpr bool is_float = is_float_dtype<Dtype>;
  using products = std::conditional_t<is_float, float_products, pair_products>;
  using sum = std::conditional_t<is_float, f32, i32>;
  static constexpr int widest = widest_panel<products>;

  static constexpr index_t words_of(index_t depth) { return divide_up(depth, products::depth); }
  static constexpr panel_split panels_of(index_t columns) { return {columns, lanes, widest}; }
  // Integers are first moved one to a lane.
  static constexpr checked panel_bytes(index_t depth, index_t width) {
    return checked(depth + (is_float ? 0 : 1)) * width * vector_bytes;
  }

  // Gives the number of columns.
  static index_t pack_panel(const plain_matrix& right, size2 size, interval panel, std::byte* to) {
    const index_t pitch = panel.size() * vector_bytes;
    const index_t columns = lesser(panel.last * lanes, size.w) - (panel.first * lanes);
    move_matrix<Dtype, sum, true>(right.from(0, panel.first * lanes), {to, pitch},
                                  {size.h, columns});
    if constexpr (!is_float) {
      std::memset(to + (size.h * pitch), 0, static_cast<std::size_t>(pitch));
      for (index_t k = 0; k < size.h; k += 2) {
        for (index_t i = 0; i < pitch; i += vector_bytes) {
          const std::byte* const even = to + (k * pitch) + i;
          store_whole(to + (k / 2 * pitch) + i,
                      (load_as<words>(even) & 0xFFFFU) | (load_as<words>(even + pitch) << 16));
        }
      }
    }
    return columns;
  }

  static constexpr bool reads_in_place(matrix_steps left) {
    return std::is_same_v<Dtype, f32> && left.column == 4;
  }
  static constexpr checked staged_row_bytes(index_t depth) {
    return checked(round_up(depth, lanes)) * (4 / products::depth);
  }

  // Some rows of a left factor, where they lie or else in `scratch`.
  static input_words rows_of(const plain_matrix& left, size2 size, std::byte* scratch) {
    if (reads_in_place(left.steps)) return {left.data, left.steps.row, 0, size.w};
    const index_t pitch = staged_row_bytes(size.w).value();
    move_matrix<Dtype, std::conditional_t<is_float, f32, i16>, true>(left, {scratch, pitch}, size);
    return {scratch, pitch, 0, words_of(size.w)};
  }

  static void multiply(line_multiplier tiles, const input_words& left, index_t rows,
                       const std::byte* panel, index_t width, strided to) {
    row_product job{
        left,    panel, zero_starts, to.data, {0, vector_bytes, 2 * vector_bytes, 3 * vector_bytes},
        to.step, 0,     {}};
    tiles(job, width, rows);
  }

  // From rows of sums in scratch to an output with any steps.
  template <class Output>
  static void write(strided sums, std::byte* to, matrix_steps steps, size2 size) {
    for (index_t y = 0; y < size.h; ++y, sums.data += sums.step, to += steps.row) {
      for (index_t x = 0; x < size.w; x += lanes) {
        write_apart<Output>(to + (x * steps.column), steps.column,
                            read_lanes<sum>(sums.data + (4 * x)), lesser(lanes, size.w - x));
      }
    }
  }

  // For blocks of `together` rows, of which the last may be shorter.
  static constexpr tile_schedule tiles_for(index_t rows, index_t together, index_t columns) {
    if (rows == 0 || columns == 0) return {};
    return choose_tiles(panels_of(columns), ((rows - 1) % together) + 1, lesser(rows, together));
  }
};

template <class Job, class Dtype, tile_schedule Tiles>
errc run_on_tiles(const array_call& call) {
  Job::launch(call, &multiply_panel<typename plain_product<Dtype>::products, false, Tiles>);
  return errc::ok;
}
