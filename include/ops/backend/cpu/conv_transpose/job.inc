// conv_transpose: one pass of conv2d's chunked method for each phase.

template <class Products>
struct phased_conv {
  static constexpr void describe(conv_spec& spec) {
    for (index_t number = 0; number < phase::count(spec); ++number) {
      phase part(spec, number);
      if (!part.has_outputs()) continue;
      chunked_conv<Products>::describe(part.spec);
      spec.workspace.per_worker =
          greater(spec.workspace.per_worker.value(), part.spec.workspace.per_worker.value());
    }
  }

  [[gnu::noinline]] static void launch(const conv_call& whole, const conv_io& io,
                                       pass_adder tiles) {
    const conv_spec& spec = *whole.spec;
    conv_call call = whole;
    for (index_t number = 0; number < phase::count(spec); ++number) {
      const phase part(spec, number);
      if (part.has_outputs()) {
        call.spec = &part.spec;
        call.dst = part.part_of(whole.dst, spec.geometry.stride);
        call.full_bias = part.part_of(whole.full_bias, spec.geometry.stride);
        call.residual = part.part_of(whole.residual, spec.geometry.stride);
        chunked_conv<Products>::launch(call, io, tiles);
      }
      call.table += channel_table::bytes(spec).value();
      call.filter += panel_bytes<form_of<Products>>(part).value();
    }
  }
};

struct conv_transpose_schedule {
  tile_schedule tiles{};
  io_schedule io{};
};

template <std::derived_from<target> Target, class Config>
constexpr conv_transpose_schedule choose(Target /*isa*/, conv_transpose_op /*operator*/,
                                         Config /*kernel*/, const conv_call& call) {
  const shape_of<products_for<Target, Config>> size(*call.spec, chunk_words);
  conv_transpose_schedule chosen{.io = choose_io(call, true, true)};
  chosen.tiles.widths = choose_tiles(size.panels, 1, 1).widths;
  return chosen;
}

template <std::derived_from<target> Target, class Config>
constexpr void prepare(Target /*isa*/, conv_transpose_op /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  using products = products_for<Target, Config>;
  constexpr auto schedule = schedule_or<Config>(conv_transpose_schedule{any_tiles, any_io<Config>});
  describe_phases<form_of<products>, Config>(spec);
  phased_conv<products>::describe(spec);
  spec.run = &run_with_tiles<phased_conv<products>, &add_pass<products, schedule.tiles>,
                             tensors_of<Config>, schedule.io>;
}
