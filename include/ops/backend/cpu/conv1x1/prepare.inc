// Choosing the conv1x1 kernel for a kernel type.

template <std::derived_from<target> Target, class Config>
  requires is_compact<Config>
constexpr void prepare(Target /*isa*/, conv1x1_op /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  compact_conv1x1<may_curve<Config>>::describe(spec);
}

template <std::derived_from<target> Target, class Config>
  requires(!is_compact<Config>)
constexpr void prepare(Target /*isa*/, conv1x1_op /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  using products = products_for<Target, typename Config::weights>;
  using job = conv1x1_product<products, has_extra_store<products, Config>>;
  job::describe(spec);
  spec.multiplies_signed_codes = takes_signed_codes<products>;
  spec.pack =
      &pack_panels<typename Config::src, typename Config::weights, typename Config::dst, products>;
  if constexpr (std::is_same_v<typename Config::src, f32> &&
                block_of<typename Config::src_layout> == 1) {
    using planar = planar_conv1x1<may_curve<Config>>;
    spec.workspace.per_worker = greater(spec.workspace.per_worker.value(), planar::scratch_bytes);
    spec.run = &run_direct_if_suited<planar, job, Config>;
  } else {
    spec.run = &run_with_io<job, Config>;
  }
}

template <class Config>
constexpr void prepare(target /*isa*/, conv1x1_backward_data_op /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  conv1x1_product<float_products>::describe(spec);
  spec.pack = &pack_panels<typename Config::src, typename Config::weights, typename Config::dst,
                           float_products>;
  spec.run = &run_with_io<conv1x1_data_gradient, Config>;
}

template <class Config>
constexpr void prepare(target /*isa*/, conv1x1_backward_filter_op /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  using job = conv1x1_filter_gradient<storage_t<typename Config::dst>>;
  spec.workspace.per_worker = job::scratch_bytes(spec);
  spec.run_filter_gradient = &run_with_reader<job, Config>;
}
