// The local layer. Each position is a small matrix product of images by outputs, which reads the
// filter where it lies, once and in order. There is no im2col: a batch of f32 is read where it lies
// too, and of other inputs the rows that a task needs are staged once.

template <class Element>
class local_forward : local_forward_sizes {
  // What a task takes, and the offsets into its scratch, which starts with the sums.
  struct task_size {
    index_t images;
    index_t outputs;
    index_t pitch;  // Of a position's sums.
    index_t positions;
    index_t channels;  // In one pass.
    bool is_staged;
    checked image_floats;
    checked steps_offset;
    checked images_offset;
    checked totals_offset;
    checked end;

    constexpr task_size(const local_geometry& g, const kernel_key& key)
        : images(even_share(greater(g.input.n, 1), most_images)),
          outputs(round_up(even_share(g.outputs, most_outputs), lanes)),
          pitch(outputs + lanes),
          positions(
              even_share(g.output.w, lesser(images == 1 ? most_positions_alone : most_positions,
                                            finish_capacity / pitch))),
          is_staged(images == 1 || key.types.src != f32{} ||
                    (key.layout.src == nchw{} && images >= staged_planar_images)) {
      index_t wanted = product_block_terms / g.taps();
      if (is_staged)
        wanted = lesser(wanted, staged_floats / images / g.pixels_read(positions).value());
      channels = lesser(greater(power_of_two_within(wanted), 4), g.inputs);
      image_floats =
          is_staged
              ? (g.pixels_read(positions) * pitch_for(channels) + lanes).in_whole_cache_lines()
              : 0;
      steps_offset = round_up((images + batch_tile(1)) * positions * pitch, cache_line);
      const checked steps = images == 1 ? 0 : checked(channels) * g.taps();
      images_offset = steps_offset + (steps * (sizeof(window_step) / 4)).in_whole_cache_lines();
      totals_offset = images_offset + image_floats * images;
      end = totals_offset + blocked_sums::totals_size(steps_offset, checked(g.inputs) * g.taps());
    }
  };

 public:
  static constexpr checked scratch_bytes(const conv_spec& spec) {
    return task_size(local_geometry(spec.geometry), spec.key).end * 4;
  }

  [[gnu::noinline]] static void launch(const conv_call& call, const conv_io& io) {
    const local_forward job(call, io);
    run_tasks(call.workers, job.tasks_.count(), nanoseconds_of(*call.spec), job);
  }

  void run(index_t first, index_t last, std::byte* scratch) const {
    auto* const sums = reinterpret_cast<float*>(scratch);
    for (index_t task = first; task < last; ++task) {
      const auto [batch, group, y, band, slice] = tasks_.position(task);
      const index_t output = slice * size_.outputs;
      const share mine{
          {batch * size_.images, lesser((batch + 1) * size_.images, g_.input.n)},
          group,
          y,
          {band * size_.positions, lesser((band + 1) * size_.positions, g_.output.w)},
          // The last slice also takes what is left of a vector.
          {output, slice + 1 == tasks_.extents[4] ? g_.outputs : output + size_.outputs}};
      blocked_sums blocks(sums, sums + size_.totals_offset.value(),
                          mine.images.size() * size_.positions * size_.pitch / lanes);
      for (index_t c = 0; c < g_.inputs; c += size_.channels) {
        const interval channels{c, lesser(c + size_.channels, g_.inputs)};
        blocks.make_room(channels.size() * g_.taps());
        if (size_.images == 1) {
          add_to_single_image(mine, channels, sums);
        } else {
          add_to_batch(mine, channels, sums);
        }
      }
      blocks.finish();
      for (index_t n = mine.images.first; n < mine.images.last; ++n) {
        io_.finish(call_, io_,
                   {n, (group * g_.outputs) + output, y, mine.xs.first, mine.outputs.size(), 1,
                    mine.xs.size()},
                   sums + ((n - mine.images.first) * size_.positions * size_.pitch),
                   round_up(mine.outputs.size(), lanes));
      }
    }
  }

 private:
  struct share {
    interval images;
    index_t group;
    index_t y;
    interval xs;
    interval outputs;
  };

  local_forward(const conv_call& call, const conv_io& io)
      : call_(call), io_(io), g_(call.spec->geometry), size_(g_, call.spec->key) {
    tasks_ = {{divide_up(g_.input.n, size_.images), g_.groups, g_.output.h,
               divide_up(g_.output.w, size_.positions),
               divide_up(greater(g_.outputs - lanes + 1, 1), size_.outputs)}};
  }

  // The inputs of some channels. Those that are staged keep the tensor's coordinates.
  [[nodiscard]] tensor inputs_of(const share& mine, interval channels, float* scratch) const {
    if (!size_.is_staged) return call_.src;
    patch read = g_.inputs_of(mine.y, mine.xs);
    read.c = (mine.group * g_.inputs) + channels.first;
    read.channels = channels.size();
    const index_t pitch = pitch_for(read.channels);
    float* const first = scratch + size_.images_offset.value();
    for (index_t i = 0; i < mine.images.size() && read.pixels() > 0; ++i) {
      read.n = mine.images.first + i;
      io_.read_src(call_.src, read, {first + (i * size_.image_floats.value()), pitch, read});
    }
    read.n = mine.images.first;
    return staged_as(first, read, {size_.image_floats.value(), 1, read.columns * pitch, pitch});
  }

  [[nodiscard]] const float* bias_of(const share& mine) const {
    return reinterpret_cast<const float*>(channel_table(call_).starts()) +
           (mine.group * g_.outputs) + mine.outputs.first;
  }

  // Those of the first tap inside the image.
  [[nodiscard]] const Element* weights_of(const share& mine, index_t x, index_t channel) const {
    return reinterpret_cast<const Element*>(call_.filter) + mine.outputs.first +
           g_.weight(mine.group, size2{mine.y, x}, channel,
                     {g_.rows_of(mine.y).first_tap, g_.columns_of(x).first_tap});
  }

  // The offset of a panel's last vector, which may overlap the one before.
  static index_t last_vector_of(const share& mine, interval panel) {
    return greater(lesser(panel.last * lanes, mine.outputs.size()) - ((panel.first + 1) * lanes),
                   0);
  }

  // It takes several positions at once, where their windows are whole.
  void add_to_single_image(const share& mine, interval channels, float* scratch) const {
    const tensor src = inputs_of(mine, channels, scratch);
    const panel_split panels(mine.outputs.size(), lanes, widest_single_row);
    const index_t pitch = panels.vectors * lanes;
    const clipped_window rows = g_.rows_of(mine.y);
    const interval clear = g_.clear_columns(mine.xs);
    const index_t streams = panels.count == 1 ? streams_for(panels.vectors) : 1;
    const index_t apart = clear.size() / streams;

    single_row_product job{};
    job.present = lesser(g_.outputs, lanes);
    job.outer = {channels.size(), 1, g_.taps() * g_.outputs};
    job.middle = {rows.inputs.size(), src.step.row, rows.tap_step * g_.window.w * g_.outputs};
    job.out_step = apart * pitch;
    job.start_step = channels.first == 0 ? 0 : job.out_step;
    for (index_t x = mine.xs.first; x < mine.xs.last; ++x) {
      if (x == clear.first + apart) x += (streams - 1) * apart;
      if (x == mine.xs.last) break;
      job.streams = {interval{clear.first, clear.first + apart}.contains(x) ? streams : 1,
                     apart * g_.stride.w * src.step.pixel, g_.weight(0, size2{0, apart}, 0, 0)};
      const clipped_window columns = g_.columns_of(x);
      job.inner = {columns.inputs.size(), src.step.pixel, columns.tap_step * g_.outputs};
      job.column = src.at<float>(mine.images.first, (mine.group * g_.inputs) + channels.first,
                                 rows.inputs.first, columns.inputs.first);
      for (index_t p = 0; p < panels.count; ++p) {
        const index_t first = panels[p].first * lanes;
        job.vectors = weights_of(mine, x, channels.first) + first;
        job.last_vector = last_vector_of(mine, panels[p]);
        job.out = scratch + ((x - mine.xs.first) * pitch) + first;
        job.start = channels.first == 0 ? bias_of(mine) + first : job.out;
        multiply_single_row<Element>(job, g_.outputs < lanes ? 0 : panels[p].size());
      }
    }
  }

  // Of every `each`-th channel. Those that share a cache line come one after the other, so that the
  // lines of a large window need not stay in the first cache.
  std::span<window_step> list_steps(const tensor& src, const share& mine, index_t first_channel,
                                    interval channels, index_t each, index_t x,
                                    window_step* steps) const {
    const clipped_window rows = g_.rows_of(mine.y);
    const clipped_window columns = g_.columns_of(x);
    const index_t together = greater(lesser(src.channel_run(), cache_line / 4) / each, 1) * each;
    window_step* next = steps;
    for (index_t first = channels.first; first < channels.last; first += together) {
      for (index_t row = 0; row < rows.inputs.size(); ++row) {
        for (index_t column = 0; column < columns.inputs.size(); ++column) {
          const size2 tap{row * rows.tap_step, column * columns.tap_step};
          for (index_t c = first; c < lesser(first + together, channels.last); c += each) {
            *next++ = {src.offset(0, (mine.group * g_.inputs) + c, row, column),
                       g_.weight(0, 0, c - first_channel, tap)};
          }
        }
      }
    }
    return {steps, next};
  }

  void add_to_batch(const share& mine, interval channels, float* scratch) const {
    const tensor src = inputs_of(mine, channels, scratch);
    const panel_split panels(mine.outputs.size(), lanes, widest_column_tile);
    const index_t pitch = panels.vectors * lanes;
    const index_t passes =
        panels.count * divide_up(mine.images.size(), batch_tile(panels.widest()));
    auto* const steps = reinterpret_cast<window_step*>(scratch + size_.steps_offset.value());

    const bool has_quads =
        src.channels_last || (src.block() >= 4 && mine.group * g_.inputs % 4 == 0);
    const index_t middle = channels.first + (has_quads ? channels.size() & -4 : 0);

    batch_product job{};
    job.channel_weights = g_.taps() * g_.outputs;
    job.present = lesser(g_.outputs, lanes);
    job.image_step = src.step.batch;
    job.out_step = size_.positions * size_.pitch;
    job.start_step = channels.first == 0 ? 0 : job.out_step;
    job.prefetch_step = divide_up(g_.outputs * index_t{sizeof(Element)}, passes);
    for (index_t x = mine.xs.first, listed = -1; x < mine.xs.last; ++x) {
      const clipped_window columns = g_.columns_of(x);
      if (std::exchange(listed, columns.inputs.size()) != columns.inputs.size()) {
        job.quads = list_steps(src, mine, channels.first, {channels.first, middle}, 4, x, steps);
        job.singles = list_steps(src, mine, channels.first, {middle, channels.last}, 1, x,
                                 steps + job.quads.size());
      }
      job.prefetch = reinterpret_cast<const std::byte*>(
          reinterpret_cast<const Element*>(call_.filter) + next_weights(mine, x, channels));
      for (index_t p = 0; p < panels.count; ++p) {
        const index_t first = panels[p].first * lanes;
        job.weights = weights_of(mine, x, channels.first) + first;
        job.last_vector = last_vector_of(mine, panels[p]);
        job.inputs = src.at<float>(mine.images.first, 0, g_.rows_of(mine.y).inputs.first,
                                   columns.inputs.first);
        job.out = scratch + ((x - mine.xs.first) * pitch) + first;
        job.start = channels.first == 0 ? bias_of(mine) + first : job.out;
        job.images = mine.images.size();
        multiply_batch<Element>(job, g_.outputs < lanes ? 0 : panels[p].size());
      }
    }
  }

  // Where to fetch ahead while a position is worked on.
  [[nodiscard]] index_t next_weights(const share& mine, index_t x, interval channels) const {
    const bool goes_on = x + 1 < mine.xs.last || channels.last == g_.inputs;
    return goes_on ? g_.weight(mine.group, size2{mine.y, x + 1},
                               x + 1 < mine.xs.last ? channels.first : 0, 0)
                   : g_.weight(mine.group, size2{mine.y, mine.xs.first}, channels.last, 0);
  }

  const conv_call& call_;
  const conv_io& io_;
  local_geometry g_;
  task_size size_;
  task_grid<5> tasks_{};
};
