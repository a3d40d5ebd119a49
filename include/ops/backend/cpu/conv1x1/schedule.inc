// The schedules of conv1x1.

struct conv1x1_schedule {
  // The methods, each before those that it is faster than.
  bool in_place = false;  // f32 in whole vectors of channels, with at most a residual and a clamp.
  bool planar = false;    // f32 in NCHW, with pixels for lanes.
  bool general = false;
  tile_schedule tiles{};
  io_schedule io{};
};

template <class Config>
constexpr conv1x1_schedule every_conv1x1_schedule() {
  constexpr bool is_f32 = std::is_same_v<typename Config::src, f32>;
  constexpr int block = block_of<typename Config::src_layout>;
  constexpr bool in_place = is_f32 && (block == all_channels || block >= lanes);
  return {.in_place = in_place,
          .planar = is_f32 && block == 1,
          .general = true,
          .tiles = union_of(any_tiles, {.adds = in_place}),
          .io = any_io<Config>};
}

template <std::derived_from<target> Target, class Config>
constexpr conv1x1_schedule choose(Target /*isa*/, conv1x1_op /*operator*/, Config /*kernel*/,
                                  const conv_call& call) {
  constexpr conv1x1_schedule possible = every_conv1x1_schedule<Config>();
  if (possible.in_place && in_place_conv1x1::suits(call))
    return {.in_place = true, .tiles = in_place_conv1x1::tiles_of(call)};
  if (possible.planar && suits_planar_tiles(call))
    return {.planar = true, .io = choose_io(call, false, !ends_with_clamp(call))};
  const shape_of<products_for<Target, Config>> size(*call.spec);
  const conv1x1_blocks blocks(call, block_pixels(size, call.src.bits != 32));
  return {.general = true,
          .tiles = choose_tiles(size, blocks.block, blocks.call.dst.size.w),
          .io = choose_io(call, blocks.is_staged, needs_epilogue(blocks.call, size, blocks.block))};
}

template <conv1x1_schedule Schedule, class Products, bool ExtraStore, class Tensors>
status run_conv1x1(const conv_call& call) {
  constexpr line_multiplier tiles = &multiply_panel<Products, ExtraStore, Schedule.tiles>;
  if constexpr (Schedule.in_place) {
    if (!Schedule.general || in_place_conv1x1::suits(call))
      return cold_call(&in_place_conv1x1::launch<Schedule.tiles.adds>)(call, tiles), status{};
  }
  if constexpr (Schedule.planar) {
    if (!Schedule.general || suits_planar_tiles(call))
      return planar_conv1x1<Schedule.io.has_epilogue, Schedule.io.is_nonlinear>::launch(call);
  }
  if constexpr (Schedule.general)
    conv1x1_product<Products, ExtraStore>::launch(call, Tensors::template io<Schedule.io>, tiles);
  return {};
}

template <std::derived_from<target> Target, class Config>
constexpr void prepare(Target /*isa*/, conv1x1_op /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  if constexpr (is_compact<Config>) {
    compact_conv1x1<may_be_nonlinear<Config>>::describe(spec);
  } else {
    using products = products_for<Target, Config>;
    constexpr conv1x1_schedule schedule = schedule_or<Config>(every_conv1x1_schedule<Config>());
    constexpr bool extra_store = has_extra_store<products, Config>;
    describe_panels<form_of<products>, Config>(spec);
    if (schedule.general) conv1x1_product<products, extra_store>::describe(spec);
    if (schedule.planar)
      spec.workspace.per_worker = greater(spec.workspace.per_worker.value(), planar_scratch_bytes);
    spec.run = &run_conv1x1<schedule, products, extra_store, tensors_of<Config>>;
  }
}

template <class Config>
constexpr void prepare(target /*isa*/, conv1x1_backward_data_op /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  describe_panels<form_of<float_products>, Config>(spec);
  conv1x1_product<float_products>::describe(spec);
  spec.run = &run_with_io<conv1x1_data_gradient, tensors_of<Config>, any_io<Config>>;
}

template <class Config>
constexpr void prepare(target /*isa*/, conv1x1_backward_filter_op /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  using job = conv1x1_filter_gradient<storage_t<typename Config::dst>>;
  spec.workspace.per_worker = job::scratch_bytes(spec);
  spec.run_filter_gradient = &run_with_reader<job, Config>;
}
