// The one loop that is compiled for each epilogue. Convolutions reach it through their spec, so all
// their other code is shared.

// Functions are baseline code until they are inlined here.
template <class Epilogue>
[[gnu::flatten]] void run_epilogue(float* sums, index_t count) {
  if constexpr (!is_fallback) {
    using four = lanewise::twin<lanewise::twin<pack<float>>>;
    for (; count >= 4 * lanes; count -= 4 * lanes, sums += 4 * lanes) {
      const four finished = Epilogue::of(four{
          {load(sums), load(sums + lanes)}, {load(sums + (2 * lanes)), load(sums + (3 * lanes))}});
      store(sums, finished.first.first.raw);
      store(sums + lanes, finished.first.second.raw);
      store(sums + (2 * lanes), finished.second.first.raw);
      store(sums + (3 * lanes), finished.second.second.raw);
    }
  }
  for (; count > 0; count -= lanes, sums += lanes) {
    const bool is_short = rarely(count < lanes);
    const pack<float> given = is_short ? load_first(sums, count) : load(sums);
    const pack<float> finished = Epilogue::of(given);
    is_short ? store_first(sums, finished.raw, count) : store(sums, finished.raw);
  }
}

template <class Epilogue>
constexpr epilogue_loop loop_of(target /*isa*/, Epilogue /*option*/) {
  return &run_epilogue<Epilogue>;
}
