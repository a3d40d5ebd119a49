// Choosing the depthwise kernel for a kernel type.

// 0 if it is left out.
constexpr int fixed_length(const size2& pair, bool down) {
  return pair ? static_cast<int>(down ? pair.h : pair.w) : 0;
}

template <class Src, class Weights, class Dst, int Depth, class Job>
void pack_depthwise(const conv_spec& spec, const plain_weights& given, std::byte* table,
                    std::byte* filter) {
  pack_table<Src, Dst>(spec, given, table);
  pack_depthwise_filter<storage_t<Weights>, Depth>(spec, given, Job::packing(spec), table, filter);
}

template <class Config, class Job, int Depth>
constexpr void describe_depthwise(conv_spec& spec) {
  spec.table_bytes = channel_table::bytes(spec);
  spec.filter_bytes = Job::packing(spec).bytes(spec, Depth);
  spec.pack = &pack_depthwise<typename Config::src, typename Config::weights, typename Config::dst,
                              Depth, Job>;
}

// 8-bit codes to 8-bit codes. What no direct kernel takes is staged.
template <class Products, class Staged, class Config>
status run_codes(const conv_call& call) {
  constexpr int block = block_of<typename Config::src_layout>;
  if constexpr (block == all_channels) {
    if (pixelwise_codes<Products>::suits(call)) return pixelwise_codes<Products>::launch(call);
  }
  index_t done = 0;
  // Quads flip signed codes as they run, so one kernel serves both kinds.
  using code = std::conditional_t<Products::depth == 4, std::byte, storage_t<typename Config::src>>;
  using direct = direct_codes<Products, code, block, fixed_length(Config::fixed.stride, false)>;
  if constexpr (direct::takes_layout && (!Config::fixed.window || Config::fixed.window == 3)) {
    done = direct::channels_of(call);
    if (done > 0) direct::launch(call, done);
  }
  if (done < call.dst.size.c) Staged::launch(call, io_of<Config>, done);
  return {};
}

template <class Target, class Config>
constexpr void prepare_depthwise(conv_spec& spec) {
  using element = storage_t<typename Config::src>;
  using products = products_for<Target, typename Config::weights>;
  constexpr int block = block_of<typename Config::src_layout>;
  constexpr bool forward = Config::operation::role == conv_role::forward;
  if constexpr (is_compact<Config>) {
    compact_depthwise<fixed_length(Config::fixed.window, false),
                      fixed_length(Config::fixed.stride, false), may_curve<Config>>::describe(spec);
  } else if constexpr (forward && std::is_same_v<element, float>) {
    constexpr bool down = !fills_vectors<float>(block);
    using job =
        direct_depthwise<float, block, fixed_length(Config::fixed.window, down),
                         fixed_length(Config::fixed.stride, down),
                         fixed_length(Config::fixed.stride, false), true, may_curve<Config>>;
    describe_depthwise<Config, job, 1>(spec);
    spec.run = &job::launch;
  } else {
    constexpr int taps = fixed_length(Config::fixed.window, false);
    constexpr int stride =
        forward ? fixed_length(Config::fixed.stride, false) : (Config::fixed.stride ? 1 : 0);
    using staged = staged_depthwise<products, taps, stride>;
    spec.multiplies_signed_codes = takes_signed_codes<products>;
    describe_depthwise<Config, staged, products::depth>(spec);
    spec.workspace.per_worker = staged::scratch_bytes(spec);
    // The portable conversions of halves are too long to repeat in every tile.
    if constexpr (products::depth == 1 && fills_vectors<element>(block) &&
                  (!is_fallback || std::is_same_v<element, float>)) {
      // The parts of a strided gradient have shorter windows.
      constexpr int part_taps = forward || Config::fixed.stride == 1 ? taps : 0;
      using direct = direct_depthwise<element, block, part_taps, stride, stride, false, false>;
      spec.run = &run_direct_if_suited<direct, staged, Config>;
    } else if constexpr (forward && Config::dst::info.bits == 8) {
      spec.run = &run_codes<products, staged, Config>;
    } else {
      spec.run = &run_with_io<staged, Config>;
    }
  }
}

template <std::derived_from<target> Target, class Config>
constexpr void prepare(Target /*isa*/, depthwise_op /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  prepare_depthwise<Target, Config>(spec);
}

template <std::derived_from<target> Target, class Config>
constexpr void prepare(Target /*isa*/, depthwise_backward_data_op /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  prepare_depthwise<Target, Config>(spec);
}

template <class Config>
constexpr void prepare(target /*isa*/, depthwise_backward_filter_op /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  using job = depthwise_filter_gradient<storage_t<typename Config::dst>>;
  spec.workspace.per_worker = job::scratch_bytes(spec);
  spec.run_filter_gradient = &run_with_reader<job, Config>;
}
