// The schedules of depthwise and of its data gradient.

struct depthwise_schedule {
  // The methods, each before those that it is faster than.
  direct_schedule direct{};     // Floats, from tensor to tensor.
  bool codes_by_pixel = false;  // 8-bit NHWC on small maps.
  bool rolls_codes = false;     // 8-bit 3x3. It leaves channels that fill no vector.
  bool staged = false;          // Anything, through scratch.
  // Of the last two, along rows. 0 stands for any.
  std::uint8_t taps = 0;
  std::uint8_t stride = 0;
  window_schedule staged_windows{};
  io_schedule io{};
};

// 0 if it is left out. Lengths that have no tile of their own count alike.
constexpr int fixed_length(const size2& pair, bool down) {
  return pair ? static_cast<int>(lesser(down ? pair.h : pair.w, 255)) : 0;
}

template <class Products, class Tensors, int Stride>
using rolled_codes =
    // Quads flip signed codes as they run, so one kernel serves both kinds.
    direct_codes<
        Products,
        std::conditional_t<Products::depth == 4, std::byte, storage_t<typename Tensors::src>>,
        Tensors::src_block, Stride>;

template <class Products, class Config>
constexpr depthwise_schedule every_depthwise_schedule() {
  constexpr auto& fixed = Config::fixed;
  constexpr layout order = typename Config::src_layout{};
  constexpr dtype type = typename Config::src{};
  constexpr bool is_forward = Config::operation::role == conv_role::forward;
  constexpr bool is_nhwc = order.is_channels_last();
  constexpr lane_kind channels = is_nhwc ? lane_kind::long_pixels : lane_kind::channels;
  constexpr bool fills = fills_vectors(order, type, lanes);
  const int taps = fixed_length(fixed.window, false);
  const int stride = is_forward ? fixed_length(fixed.stride, false) : fixed.stride ? 1 : 0;

  depthwise_schedule all;
  direct_schedule& direct = all.direct;
  // The portable conversions of halves are too long to repeat in every tile.
  if (fills && type.is_float() && (!is_fallback || type == f32{})) {
    // The parts of a strided gradient have shorter windows.
    direct.by_channel = every_window(channels, is_forward || fixed.stride == 1 ? taps : 0, stride);
    if (has_few_registers && !is_nhwc && type == f32{}) {
      direct.by_channel.dense_lengths = row_tiling::every_length;
      direct.by_channel.dense_block = static_cast<std::uint8_t>(order.block());
    }
    direct.has_short_rows = is_nhwc;
    direct.has_phases = direct.by_channel.has_doubled_rows = !is_forward;
  }
  direct.has_padding_lanes = order.block() > 1;
  if (has_pixel_lanes(Config::operation::role, type)) {
    const int rows = fixed_length(fixed.window, !fills);
    // Strides are mostly equal. Others take the tile for any window.
    if (!is_nhwc && 4 * order.block() <= lanes) {
      if (stride <= 1) direct.each_pixel = every_window(lane_kind::pixels, rows, 1);
      if (stride == 0 || stride == 2) direct.even_pixels = every_window(lane_kind::pixels, rows, 2);
    }
    direct.picked_pixels = every_window(lane_kind::picked_pixels, rows, 0);
    direct.has_epilogue = true;
    direct.is_nonlinear = may_be_nonlinear<Config>;
    return all;
  }
  if constexpr (is_forward && Config::dst::info.bits == 8) {
    all.codes_by_pixel = is_nhwc;
    all.rolls_codes = rolled_codes<Products, tensors_of<Config>, 0>::takes_layout &&
                      (!fixed.window || fixed.window == 3);
  }
  all.staged = true;
  all.taps = static_cast<std::uint8_t>(taps);
  all.stride = static_cast<std::uint8_t>(stride);
  all.staged_windows =
      every_window(type.is_float() ? lane_kind::channels : lane_kind::staged_codes, taps, stride);
  all.io = any_io<Config>;
  return all;
}

// A direct kernel without lanes of pixels or an epilogue does not take every call.
constexpr bool suits_channel_lanes(const conv_call& call) {
  return has_channel_lanes(*call.spec, lanes) && ends_with_clamp(call);
}

template <std::derived_from<target> Target, class Config>
constexpr depthwise_schedule choose(Target /*isa*/, depthwise_op /*operator*/, Config /*kernel*/,
                                    const conv_call& call) {
  using products = products_for<Target, Config>;
  constexpr depthwise_schedule possible = every_depthwise_schedule<products, Config>();
  if (possible.direct && (!possible.staged || suits_channel_lanes(call)))
    return {.direct = choose_direct(possible.direct, call)};
  depthwise_schedule chosen{.taps = possible.taps, .stride = possible.stride};
  if constexpr (products::depth > 1) {
    const conv_geometry& g = call.spec->geometry;
    chosen.taps = static_cast<std::uint8_t>(fixed_length(g.window, false));
    chosen.stride = static_cast<std::uint8_t>(fixed_length(g.stride, false));
    chosen.codes_by_pixel = possible.codes_by_pixel && pixelwise_codes<products>::suits(call);
    if (chosen.codes_by_pixel) return chosen;
    if (possible.rolls_codes) {
      const index_t rolled = rolled_codes<products, tensors_of<Config>, 0>::channels_of(call);
      chosen.rolls_codes = rolled > 0;
      if (rolled == g.output.c) return chosen;
    }
  }
  chosen.staged = true;
  if (products::depth == 1 || !has_code_tile(window_axes(*call.spec).across))
    chosen.staged_windows = possible.staged_windows;
  chosen.io = choose_io(call, true, true);
  return chosen;
}

template <depthwise_schedule Schedule, class Products>
using staged_by =
    staged_depthwise<Products, Schedule.taps, Schedule.stride, Schedule.staged_windows>;

template <depthwise_schedule Schedule, class Products, class Tensors>
status run_depthwise(const conv_call& call) {
  if constexpr (static_cast<bool>(Schedule.direct)) {
    if (!Schedule.staged || suits_channel_lanes(call))
      return run_direct<storage_t<typename Tensors::src>, Tensors::src_block, Schedule.direct>(
          call);
  }
  if constexpr (Schedule.codes_by_pixel) {
    if (pixelwise_codes<Products>::suits(call)) return pixelwise_codes<Products>::launch(call);
  }
  [[maybe_unused]] index_t done = 0;
  if constexpr (Schedule.rolls_codes) {
    using rolled = rolled_codes<Products, Tensors, Schedule.stride>;
    done = rolled::channels_of(call);
    if (done > 0) rolled::launch(call, done);
  }
  if constexpr (Schedule.staged) {
    if (done < call.dst.size.c)
      staged_by<Schedule, Products>::launch(call, Tensors::template io<Schedule.io>, done);
  }
  return {};
}

template <class Target, class Config>
constexpr void prepare_depthwise(conv_spec& spec) {
  if constexpr (is_compact<Config>) {
    compact_depthwise<fixed_length(Config::fixed.window, false),
                      fixed_length(Config::fixed.stride, false),
                      may_be_nonlinear<Config>>::describe(spec);
  } else {
    using products = products_for<Target, Config>;
    constexpr depthwise_schedule every = every_depthwise_schedule<products, Config>();
    constexpr depthwise_schedule schedule = schedule_or<Config>(every);
    describe_depthwise_weights<form_of<products>, Config>(spec);
    if constexpr (schedule.staged)
      spec.workspace.per_worker = staged_by<schedule, products>::scratch_bytes(spec);
    spec.run = &run_depthwise<schedule, products, tensors_of<Config>>;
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
