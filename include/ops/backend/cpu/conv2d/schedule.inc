// The schedules of conv2d and of the fully connected layer.

// A plan has one method, which the filter and the geometry decide.
struct conv2d_schedule {
  bool tapwise = false;           // Many channels of f32, with a dilation that reaches far outside.
  bool chunked = false;           // Many channels, staged once for all windows.
  bool stem_of_stride_1 = false;  // A few planes of f32.
  bool stem_of_stride_2 = false;
  bool unfolded = false;  // Each window is copied into one long pixel.
  tile_schedule tiles{};
  io_schedule io{};
};

template <class Config>
constexpr conv2d_schedule every_conv2d_schedule() {
  if constexpr (std::is_same_v<typename Config::operation, fully_connected_op>) {
    return {.unfolded = true, .tiles = any_tiles, .io = any_io<Config>};
  } else {
    constexpr shape input = Config::fixed.input;
    constexpr index_t stride = Config::fixed.stride ? Config::fixed.stride.w : 0;
    constexpr bool has_planes =
        std::is_same_v<typename Config::src, f32> && block_of<typename Config::src_layout> == 1;
    constexpr bool has_pairs = std::is_same_v<typename Config::src, f32> && !has_planes;
    return {.tapwise = has_pairs && Config::fixed.dilation != 1,
            .chunked = input.n == 0 || input.c >= fewest_chunked_channels<Config>,
            .stem_of_stride_1 = has_planes && stride <= 1,
            .stem_of_stride_2 = has_planes && (stride == 0 || stride == 2),
            .unfolded = true,
            .tiles = any_tiles,
            .io = any_io<Config>};
  }
}

// The first of the `possible` methods that suits.
template <class Config>
constexpr conv2d_schedule choose_method(const conv2d_schedule& possible, const conv_spec& spec) {
  const conv_geometry& g = spec.geometry;
  if (possible.tapwise && tapwise_conv::suits(g)) return {.tapwise = true};
  if (possible.chunked && spec.filter.inputs >= fewest_chunked_channels<Config>)
    return {.chunked = true};
  const bool has_stem = g.stride.w == 1 ? possible.stem_of_stride_1 : possible.stem_of_stride_2;
  if (has_stem && stem_conv<false>::suits(g))
    return {.stem_of_stride_1 = g.stride.w == 1, .stem_of_stride_2 = g.stride.w == 2};
  return {.unfolded = true};
}

template <std::derived_from<target> Target, class Operator, class Problem, class Config>
constexpr conv2d_schedule choose(Target /*isa*/, converting_conv_operator<Operator, Problem> /*op*/,
                                 Config /*kernel*/, const conv_call& call) {
  using products = products_for<Target, Config>;
  const conv_spec& spec = *call.spec;
  conv2d_schedule chosen = choose_method<Config>(every_conv2d_schedule<Config>(), spec);
  // Winograd's method has the tiles and the epilogue of the chunked one.
  if (winograd_tile_on<form_of<products>, Config> > 0) chosen = {.chunked = true};
  const bool is_chunked = chosen.chunked || chosen.tapwise;
  const shape_of<products> size(spec, is_chunked ? chunk_words : 0);
  if (chosen.unfolded) {
    using job = unfolded_conv<products, false>;
    const conv_call joined = job::with_images_for_pixels(call);
    const size2 block = job::block_size(spec);
    chosen.tiles = choose_tiles(size, block, joined.dst.size.w);
    chosen.io = choose_io(call, true, needs_epilogue(joined, size, block));
  } else {
    chosen.tiles.widths = choose_tiles(size.panels, 1, 1).widths;
    const bool has_epilogue =
        is_chunked || needs_epilogue(call, size, stem_conv<false>::block_size(spec.geometry));
    chosen.io = choose_io(call, chosen.chunked, has_epilogue);
  }
  return chosen;
}

template <class Job, auto Tiles, class Tensors, io_schedule Io>
status run_with_tiles(const conv_call& call) {
  Job::launch(call, Tensors::template io<Io>, Tiles);
  return {};
}

// Three planes of codes have a transpose of their own.
template <class Job, auto Tiles, class Tensors, io_schedule Io>
status run_on_planes_of_codes(const conv_call& call) {
  conv_io io = Tensors::template io<io_schedule{false, Io.has_epilogue, Io.moves_outputs,
                                                Io.has_full_bias, Io.is_nonlinear}>;
  io.read_src = &move_patch<1, 1, toward::pixels, 3>;
  Job::launch(call, io, Tiles);
  return {};
}

template <conv2d_schedule Schedule, int Stride, bool ExtraStore, class Tensors>
constexpr void prepare_stem(conv_spec& spec) {
  constexpr line_multiplier tiles = &multiply_stem_panel<ExtraStore, Stride, Schedule.tiles>;
  spec.workspace.per_worker = stem_conv<ExtraStore>::scratch_bytes(spec.geometry);
  spec.run = &run_with_tiles<stem_conv<ExtraStore>, tiles, Tensors, Schedule.io>;
}

template <std::derived_from<target> Target, class Operator, class Problem, class Config>
  requires(winograd_tile_on<form_for<Target, Config>, Config> > 0)
constexpr void prepare(Target /*isa*/, converting_conv_operator<Operator, Problem> /*operator*/,
                       Config /*kernel*/, conv_spec& spec) {
  using products = products_for<Target, Config>;
  using job = winograd_conv<products, winograd_tile_of<Config>>;
  constexpr conv2d_schedule schedule = schedule_or<Config>(every_conv2d_schedule<Config>());
  describe_winograd_weights<form_of<products>, Config>(spec);
  job::describe(spec);
  spec.run =
      &run_with_tiles<job, &add_pass<products, schedule.tiles>, tensors_of<Config>, schedule.io>;
}

template <std::derived_from<target> Target, class Operator, class Problem, class Config>
  requires(winograd_tile_on<form_for<Target, Config>, Config> == 0)
constexpr void prepare(Target /*isa*/, converting_conv_operator<Operator, Problem> /*operator*/,
                       Config /*kernel*/, conv_spec& spec) {
  using products = products_for<Target, Config>;
  using tensors = tensors_of<Config>;
  constexpr conv2d_schedule schedule = schedule_or<Config>(every_conv2d_schedule<Config>());
  constexpr bool extra_store = has_extra_store<products, Config>;
  const conv2d_schedule method = choose_method<Config>(schedule, spec);
  if constexpr (schedule.tapwise) {
    if (method.tapwise) {
      describe_panels<form_of<products>, Config, true>(spec);
      spec.workspace.per_worker = tapwise_conv::scratch_bytes;
      spec.run =
          &run_with_tiles<tapwise_conv, &add_pass<products, schedule.tiles>, tensors, schedule.io>;
      return;
    }
  }
  if constexpr (schedule.chunked) {
    if (method.chunked) {
      describe_panels<form_of<products>, Config, true>(spec);
      chunked_conv<products>::describe(spec);
      spec.run = &run_with_tiles<chunked_conv<products>, &add_pass<products, schedule.tiles>,
                                 tensors, schedule.io>;
      return;
    }
  }
  describe_panels<form_of<products>, Config>(spec);
  if constexpr (schedule.stem_of_stride_1) {
    if (method.stem_of_stride_1) return prepare_stem<schedule, 1, extra_store, tensors>(spec);
  }
  if constexpr (schedule.stem_of_stride_2) {
    if (method.stem_of_stride_2) return prepare_stem<schedule, 2, extra_store, tensors>(spec);
  }
  if constexpr (schedule.unfolded) {
    using job = unfolded_conv<products, extra_store>;
    constexpr line_multiplier tiles = &multiply_panel<products, extra_store, schedule.tiles>;
    job::describe(spec);
    if constexpr (tensors::src_block == 1 && Config::src::info.bits == 8) {
      spec.run = &run_on_planes_of_codes<job, tiles, tensors, schedule.io>;
    } else {
      spec.run = &run_with_tiles<job, tiles, tensors, schedule.io>;
    }
  }
}
