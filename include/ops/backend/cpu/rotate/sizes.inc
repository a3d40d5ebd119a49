// The sizes of a rotation's blocks. A tile's follow from the vector and the pixel.

inline constexpr index_t rotated_band = 64;  // Rows of the output in a task.
// Rows of the source in a block: few enough for their pages to stay in the TLB.
inline constexpr index_t turned_rows = 512;
inline constexpr index_t turned_rows_ahead = 32;  // How early they are fetched.
// Zen's third cache answers soon enough without it. Elsewhere only the second does.
inline index_t unfetched_image_bytes() { return has_near_third_cache() ? 4 << 20 : 256 << 10; }
// A block whose pixels are copied one by one.
inline constexpr index_t copied_rows = 32;
inline constexpr index_t copied_columns = 256;
