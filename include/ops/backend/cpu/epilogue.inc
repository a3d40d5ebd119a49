// The one loop that is compiled for each epilogue. Convolutions reach it through their spec, so all
// their other code is shared.

// Functions are baseline code until they are inlined here.
template <class Epilogue>
[[gnu::flatten]] void run_epilogue(float* sums, index_t count) {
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
