// The two limits of any kernel, on one instruction set.

// Gives how many products it made.
template <class Products>
double multiply_in_registers(index_t rounds) {
  using vector = typename Products::vector;
  constexpr int chains = 12;
  vector sums[chains];
  const volatile int unknown = 0;
#pragma GCC unroll 16
  for (vector& sum : sums) sum = as<vector>(ints{} + unknown);
  vector inputs = sums[0];
  const vector weights = sums[1];
  for (index_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 16
    for (vector& sum : sums) {
      inputs = pinned(inputs);  // Else an integer product would be made once and reused.
      sum = Products::add(sum, inputs, weights);
    }
  }
#pragma GCC unroll 16
  for (const vector& sum : sums) benchmark::DoNotOptimize(sum[0]);
  return static_cast<double>(rounds) * chains * lanes * Products::depth;
}

template <std::derived_from<target> Target>
double multiply_in_registers(Target /*isa*/, bool quantized, index_t rounds) {
  return quantized ? multiply_in_registers<decltype(choose_products<Target, qs8>())>(rounds)
                   : multiply_in_registers<float_products>(rounds);
}

// Reads and writes whole cache lines, each side at its own pace. Each side is `Streams` parts of
// that many bytes, which go on together: some memory systems serve several faster than one.
template <int Streams>
void move_bytes(target /*isa*/, const std::byte* from, index_t read, std::byte* to,
                index_t written) {
  words seen{};
  const index_t steps = greater(lesser(read, written) / 256, 1);
  const index_t read_each = read / steps / cache_line * cache_line;
  const index_t written_each = written / steps / cache_line * cache_line;
  const std::byte* const read_end = from + read;
  const std::byte* const written_end = to + written;
  for (index_t left = steps; left > 0; --left) {
    // One load brings in a line.
    for (const std::byte* const end = left > 1 ? from + read_each : read_end; from < end;
         from += cache_line) {
#pragma GCC unroll 4
      for (int i = 0; i < Streams; ++i) seen ^= load_as<words>(from + (i * read));
    }
    for (const std::byte* const end = left > 1 ? to + written_each : written_end; to < end;
         to += cache_line) {
#pragma GCC unroll 16
      for (index_t i = 0; i < Streams * cache_line; i += vector_bytes)
        store_whole(to + (i / cache_line * written) + (i % cache_line), seen);
    }
  }
}
