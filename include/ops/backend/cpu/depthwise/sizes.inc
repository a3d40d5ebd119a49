// The sizes of depthwise tiles and tasks.

// Outputs in a float tile of a known window. Eight sums hide the latency of two multipliers; seven
// suit short rows.
inline constexpr int wide_tile = registers >= 32 ? 14 : 8;
inline constexpr int narrow_tile = 7;
// Tiles are then so short that two more kinds pay: for rows of blocks without gaps, and for codes.
inline constexpr bool has_few_registers = registers < 32 && !is_fallback;
inline constexpr int longest_dense_tile = 10;
inline constexpr int long_code_tile = 7;
// In a tile of any window: the most outputs, and the most taps in registers.
inline constexpr int general_tile = registers >= 32 ? 14 : is_fallback ? 8 : 11;
inline constexpr int longest_chunk = registers >= 32 ? 7 : 3;
inline constexpr int rarest_tile = 4;  // For what a type with a fixed window seldom meets.
inline constexpr int compact_tile = registers >= 32 ? 14 : 8;  // The only one under -Os.
inline constexpr int code_tile_length = 4;                     // Outputs in an 8-bit tile.
inline constexpr int pixel_tile = 4;  // Vectors of channels, where rows are too short for a tile.
inline constexpr int few_taps = 4;    // Windows up to this take plain loops.
inline constexpr int gradient_taps = 9;  // Of a filter gradient, in registers together.

// A task hides its own cost, and leaves its outputs in cache for the epilogue.
inline constexpr index_t task_floats = 16384;
inline constexpr index_t task_codes = 32768;
// Of planes that a rolling window takes together.
inline constexpr index_t bytes_together = 16384;
