// Choosing the conv2d kernel for a kernel type and a filter.

// Three planes of codes have a transpose of their own.
template <class Job, class Config>
status run_unfolded(const conv_call& call) {
  using element = storage_t<typename Config::src>;
  conv_io io = io_of<Config>;
  if constexpr (block_of<typename Config::src_layout> == 1 && sizeof(element) == 1)
    io.read_src = &move_patch<1, 1, toward::pixels, 3>;
  Job::launch(call, io);
  return {};
}

template <class Target, class Config, bool Chunked>
constexpr void prepare_conv2d(conv_spec& spec) {
  using products = products_for<Target, typename Config::weights>;
  spec.table_bytes = channel_table::bytes(spec);
  spec.multiplies_signed_codes = takes_signed_codes<products>;
  spec.pack = &pack_panels < typename Config::src, typename Config::weights, typename Config::dst,
  products, Chunked ? chunk_words : 0 > ;
  if constexpr (Chunked) {
    chunked_conv<products>::describe(spec);
    spec.run = &run_with_io<chunked_conv<products>, Config>;
  } else {
    using job = unfolded_conv<products, has_extra_store<products, Config>>;
    job::describe(spec);
    spec.run = &run_unfolded<job, Config>;
  }
}

template <std::derived_from<target> Target, class Config>
constexpr void prepare(Target /*isa*/, conv2d_op /*operator*/, Config /*kernel*/, conv_spec& spec) {
  constexpr shape fixed = Config::fixed.input;
  if constexpr (fixed.n == 0 || fixed.c >= fewest_chunked_channels) {
    if (spec.filter.inputs >= fewest_chunked_channels)
      return prepare_conv2d<Target, Config, true>(spec);
  }
  prepare_conv2d<Target, Config, false>(spec);
  constexpr index_t stride = Config::fixed.stride ? Config::fixed.stride.w : 0;
  if constexpr (std::is_same_v<typename Config::src, f32> &&
                block_of<typename Config::src_layout> == 1 && stride <= 2) {
    using stem = stem_conv<has_extra_store<float_products, Config>, stride>;
    if (!stem::suits(spec.geometry)) return;
    spec.workspace.per_worker = stem::scratch_bytes(spec.geometry);
    spec.run = &run_with_io<stem, Config>;
  }
}

template <std::derived_from<target> Target, class Config>
constexpr void prepare(Target /*isa*/, fully_connected_op /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  prepare_conv2d<Target, Config, false>(spec);
}
