// The conv1x1 filter gradient: a matrix product whose sums run over the pixels. A task owns one
// block of the filter, and adds up the pixels in a fixed order.

template <class Dst>
class conv1x1_filter_gradient {
  static constexpr index_t most_channels = 128;  // Along either side of a block.
  static constexpr index_t most_pixels = 128;

  static constexpr index_t block_side(index_t channels) {
    return round_up(even_share(channels, most_channels), 16);
  }

 public:
  static constexpr checked scratch_bytes(const conv_spec& spec) {
    const conv_geometry& g = spec.geometry;
    const index_t outputs = block_side(g.group_outputs());
    const index_t inputs = block_side(g.group_inputs());
    const checked carried =
        blocked_sums::totals_size(outputs * inputs, checked(g.output.n) * g.output.h * g.output.w);
    return (carried + ((outputs + tall_column_tile) * inputs) +
            (most_pixels * (outputs + inputs))) *
           4;
  }

  [[gnu::noinline]] static void launch(const filter_gradient_call& call, patch_mover read) {
    const conv1x1_filter_gradient job(call, read);
    run_tasks(call.workers, job.tasks_.count(), nanoseconds_of(*call.spec), job);
  }

  void run(index_t first, index_t last, std::byte* scratch) const {
    const conv_geometry& g = call_.spec->geometry;
    auto* const totals = reinterpret_cast<float*>(scratch);
    for (index_t task = first; task < last; ++task) {
      const auto [group, row, column] = tasks_.position(task);
      const interval outputs{
          (group * g.group_outputs()) + (row * outputs_),
          (group * g.group_outputs()) + lesser((row + 1) * outputs_, g.group_outputs())};
      const interval inputs{column * inputs_, lesser((column + 1) * inputs_, g.group_inputs())};
      const index_t pitch = round_up(inputs.size(), lanes);
      std::memset(totals, 0, static_cast<std::size_t>(4 * (outputs_ + tall_column_tile) * pitch));
      add_pixels(outputs, (group * g.group_inputs()) + inputs.first, inputs.size(), totals);
      for (index_t o = outputs.first; o < outputs.last; ++o) {
        for (index_t i = inputs.first; i < inputs.last; ++i) {
          static_cast<Dst*>(call_.filter)[call_.position(o, i, 0, 0)] =
              static_cast<Dst>(totals[((o - outputs.first) * pitch) + i - inputs.first]);
        }
      }
    }
  }

 private:
  conv1x1_filter_gradient(const filter_gradient_call& call, patch_mover read)
      : call_(call),
        read_(read),
        outputs_(block_side(call.spec->geometry.group_outputs())),
        inputs_(block_side(call.spec->geometry.group_inputs())) {
    const conv_geometry& g = call.spec->geometry;
    const sampled_area area(g);
    call_.src = area.of_input(call.src, g);
    call_.dst_gradient = area.of_output(call.dst_gradient);
    flatten_images({&call_.src, &call_.dst_gradient});
    tasks_ = {
        {g.groups, divide_up(g.group_outputs(), outputs_), divide_up(g.group_inputs(), inputs_)}};
  }

  void add_pixels(interval outputs, index_t first_input, index_t inputs, float* totals) const {
    float* const gradients = totals + ((outputs_ + tall_column_tile) * inputs_);
    float* const values = gradients + (most_pixels * outputs_);
    const index_t pitch = round_up(inputs, lanes);
    blocked_sums blocks(totals, values + (most_pixels * inputs_), outputs.size() * pitch / lanes);
    const shape& size = call_.src.size;
    for (index_t n = 0; n < size.n; ++n) {
      const patch image{n, outputs.first, 0, 0, outputs.size(), size.h, size.w};
      image.for_each_part(most_pixels, [&](patch part, index_t /*before*/) {
        read_(call_.dst_gradient, part, {gradients, outputs_, part});
        part.c = first_input;
        part.channels = inputs;
        read_(call_.src, part, {values, pitch, part});
        blocks.make_room(part.pixels());
        add_outer_products(totals, gradients, outputs.size(), outputs_, values, pitch,
                           part.pixels());
      });
    }
    blocks.finish();
  }

  filter_gradient_call call_;  // With the tensors cut to the pixels that take part.
  patch_mover read_;
  index_t outputs_;
  index_t inputs_;
  task_grid<3> tasks_{};
};
