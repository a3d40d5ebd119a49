// Choosing the depthwise kernel for a kernel type.

// 0 if it is left out.
constexpr int fixed_length(const size2& pair, bool down) {
  return pair ? static_cast<int>(down ? pair.h : pair.w) : 0;
}

template <class Src, class Weights, class Dst, int Depth, class Job = void>
void pack_depthwise(const conv_spec& spec, const plain_weights& given, std::byte* table,
                    std::byte* filter) {
  depthwise_packing order;
  if constexpr (!std::is_void_v<Job>) order = Job::packing(spec);
  pack_table<Src, Dst>(spec, given, table);
  pack_depthwise_filter<storage_t<Weights>, Depth>(spec, given, order, table, filter);
}

template <class Target, class Config>
void prepare_staged_depthwise(conv_spec& spec) {
  using products = products_for<Target, typename Config::weights>;
  constexpr int stride = Config::operation::role == conv_role::backward_data
                             ? (Config::fixed.stride ? 1 : 0)
                             : fixed_length(Config::fixed.stride, false);
  using job = staged_depthwise<products, fixed_length(Config::fixed.window, false), stride>;
  spec.table_bytes = channel_table::bytes(spec);
  spec.filter_bytes = job::filter_bytes(spec);
  spec.workspace.per_worker = job::scratch_bytes(spec);
  spec.pack = &pack_depthwise<typename Config::src, typename Config::weights, typename Config::dst,
                              products::depth>;
  spec.run = &run_with_io<job, Config>;
}

template <std::derived_from<target> Target, class Config>
void prepare(Target /*isa*/, depthwise_op /*operator*/, Config /*kernel*/, conv_spec& spec) {
  if constexpr (std::is_same_v<typename Config::src, f32>) {
    constexpr int block = block_of<typename Config::src_layout>;
    constexpr bool down = block != all_channels && block < lanes;
    using job = direct_depthwise<block, fixed_length(Config::fixed.window, down),
                                 fixed_length(Config::fixed.stride, down),
                                 fixed_length(Config::fixed.stride, false), may_curve<Config>>;
    spec.table_bytes = channel_table::bytes(spec);
    spec.filter_bytes = job::filter_bytes(spec);
    spec.pack = &pack_depthwise<f32, f32, f32, 1, job>;
    spec.run = &job::launch;
  } else {
    prepare_staged_depthwise<Target, Config>(spec);
  }
}

template <std::derived_from<target> Target, class Config>
void prepare(Target /*isa*/, depthwise_backward_data_op /*operator*/, Config /*kernel*/,
             conv_spec& spec) {
  prepare_staged_depthwise<Target, Config>(spec);
}

template <class Config>
void prepare(target /*isa*/, depthwise_backward_filter_op /*operator*/, Config /*kernel*/,
             conv_spec& spec) {
  using job = depthwise_filter_gradient<storage_t<typename Config::dst>>;
  spec.workspace.per_worker = job::scratch_bytes(spec);
  spec.run_filter_gradient = &run_with_reader<job, Config>;
}
