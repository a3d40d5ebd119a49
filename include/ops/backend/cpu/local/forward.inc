// The local layer. Each position is a small matrix product of images by outputs, which reads the
// filter where it lies, once and in order. There is no im2col: the inputs of a row are staged once,
// with the images of a tile side by side.

template <class Element>
class local_forward : local_forward_sizes {
  // What a task takes, and the offsets into its scratch, which starts with the sums.
  struct task_size {
    index_t images;
    index_t outputs;
    index_t pitch;  // Of a position's sums.
    index_t positions;
    index_t channels;     // Staged at once.
    index_t tile_images;  // The pitch of a staged input.
    checked image_floats;
    checked tiles_offset;
    checked images_offset;
    checked totals_offset;
    checked end;

    constexpr task_size(const local_geometry& g, index_t block)
        : images(even_share(greater(g.input.n, 1), most_images)),
          outputs(round_up(even_share(g.outputs, most_outputs), lanes)),
          pitch(outputs + lanes),
          positions(
              even_share(g.output.w, lesser(images == 1 ? most_positions_alone : most_positions,
                                            finish_capacity / pitch))),
          tile_images(images == 1          ? 1
                      : g.outputs <= lanes ? tall_column_tile
                                           : 8) {
      const index_t wanted = images == 1 ? lesser(staged_floats / g.pixels_read(positions).value(),
                                                  product_block_terms / g.taps())
                                         : cached_taps / g.taps();
      channels = lesser(greater(power_of_two_within(wanted), 4), g.inputs);
      // A whole block is staged fastest.
      if (images > 1 && block >= 4 && channels == 2 * block) channels = block;
      image_floats =
          (g.pixels_read(positions) * pitch_for(channels) + lanes).in_whole_cache_lines();
      const index_t tiles = divide_up(images, usual_column_tile - 1);
      tiles_offset = round_up((images + tall_column_tile) * positions * pitch, cache_line);
      images_offset = tiles_offset + image_floats * (tiles * tile_images);
      totals_offset = images_offset + image_floats * tile_images;
      end = totals_offset + blocked_sums::totals_size(tiles_offset, checked(g.inputs) * g.taps());
    }
  };

 public:
  static constexpr checked scratch_bytes(const conv_spec& spec) {
    return task_size(local_geometry(spec.geometry), spec.key.layout.src.block()).end * 4;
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
        add_channels(mine, channels, sums);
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
      : call_(call), io_(io), g_(call.spec->geometry), size_(g_, call.src.block()) {
    tasks_ = {{divide_up(g_.input.n, size_.images), g_.groups, g_.output.h,
               divide_up(g_.output.w, size_.positions),
               divide_up(greater(g_.outputs - lanes + 1, 1), size_.outputs)}};
  }

  [[nodiscard]] int height_of(index_t images_left) const {
    return column_tile_height(images_left, divide_up(g_.outputs, lanes));
  }

  void stage(const share& mine, patch read, float* scratch) const {
    const index_t pitch = pitch_for(read.channels);
    const index_t floats_each = size_.image_floats.value();
    float* tile = scratch + size_.tiles_offset.value();
    float* const apart = size_.tile_images == 1 ? tile : scratch + size_.images_offset.value();
    for (read.n = mine.images.first; read.n < mine.images.last;
         tile += floats_each * size_.tile_images) {
      const index_t count = lesser(height_of(mine.images.last - read.n), mine.images.last - read.n);
      const strided side_by_side{reinterpret_cast<std::byte*>(tile), 4 * size_.tile_images};
      if (size_.tile_images > 1 && is_packed_already(read, pitch)) {
        const tensor& src = call_.src;
        const index_t row = read.columns * pitch;
        weave<4, toward::pixels, line_kinds::any>(
            {{reinterpret_cast<std::byte*>(src.at<float>(read.n, read.c, read.y, read.x)),
              4 * src.step.batch},
             side_by_side,
             count,
             size_.tile_images,
             row,
             0,
             {read.rows, 4 * src.step.row, row * side_by_side.step}});
        read.n += count;
        continue;
      }
      for (index_t i = 0; i < count; ++i, ++read.n) {
        io_.read_src(call_.src, read, {apart + (i * floats_each), pitch, read});
      }
      if (size_.tile_images == 1) return;
      weave<4, toward::pixels, line_kinds::any>(
          {{reinterpret_cast<std::byte*>(apart), 4 * floats_each},
           side_by_side,
           count,
           size_.tile_images,
           read.pixels() * pitch});
    }
  }

  // True when each row of the patch is what staging would make of it.
  [[nodiscard]] bool is_packed_already(const patch& read, index_t pitch) const {
    const tensor& src = call_.src;
    return src.bits == 32 && src.step.pixel == pitch && src.channel_run() == pitch &&
           read.c % pitch == 0;
  }

  void add_channels(const share& mine, interval channels, float* scratch) const {
    patch read = g_.inputs_of(mine.y, mine.xs);
    read.c = (mine.group * g_.inputs) + channels.first;
    read.channels = channels.size();
    if (read.pixels() > 0) stage(mine, read, scratch);

    const auto* const filter = reinterpret_cast<const Element*>(call_.filter);
    const auto* const bias = reinterpret_cast<const float*>(channel_table(call_).starts()) +
                             (mine.group * g_.outputs) + mine.outputs.first;
    const panel_split panels(mine.outputs.size(), lanes,
                             mine.images.size() == 1 ? widest_single_row : widest_column_tile);
    const index_t pitch = panels.vectors * lanes;
    const index_t pixel = pitch_for(read.channels) * size_.tile_images;
    const clipped_window rows = g_.rows_of(mine.y);
    const index_t passes =
        panels.count * divide_up(mine.images.size(), height_of(mine.images.size()));

    column_product job{};
    job.present = lesser(g_.outputs, lanes);
    job.outer = {channels.size(), size_.tile_images, g_.taps() * g_.outputs};
    job.middle = {read.rows, read.columns * pixel, rows.tap_step * g_.window.w * g_.outputs};
    // A single image takes several positions at once, where their windows are whole.
    const interval clear = g_.clear_columns(mine.xs);
    const index_t streams =
        mine.images.size() == 1 && panels.count == 1 ? streams_for(panels.vectors) : 1;
    const index_t apart = clear.size() / streams;
    job.out_step = streams > 1 ? apart * pitch : size_.positions * size_.pitch;
    job.start_step = channels.first == 0 ? 0 : job.out_step;
    job.prefetch_step = divide_up(g_.outputs * index_t{sizeof(Element)}, passes);
    for (index_t x = mine.xs.first; x < mine.xs.last; ++x) {
      if (x == clear.first + apart) x += (streams - 1) * apart;
      if (x == mine.xs.last) break;
      job.streams = {interval{clear.first, clear.first + apart}.contains(x) ? streams : 1,
                     apart * g_.stride.w * pixel, g_.weight(0, size2{0, apart}, 0, 0)};
      const clipped_window columns = g_.columns_of(x);
      job.inner = {columns.inputs.size(), pixel, columns.tap_step * g_.outputs};
      const Element* const weights = filter + mine.outputs.first +
                                     g_.weight(mine.group, size2{mine.y, x}, channels.first,
                                               {rows.first_tap, columns.first_tap});
      job.prefetch = reinterpret_cast<const std::byte*>(filter + next_weights(mine, x, channels));
      for (index_t p = 0; p < panels.count; ++p) {
        const interval panel = panels[p];
        const index_t first = panel.first * lanes;
        job.vectors = weights + first;
        job.last_vector =
            greater(lesser(panel.last * lanes, mine.outputs.size()) - lanes - first, 0);
        job.column =
            scratch + size_.tiles_offset.value() + ((columns.inputs.first - read.x) * pixel);
        job.out = scratch + ((x - mine.xs.first) * pitch) + first;
        for (index_t left = mine.images.size(); left > 0;) {
          const int height = height_of(left);
          job.start = channels.first == 0 ? bias + first : job.out;
          multiply_columns<Element, 0>(job, g_.outputs < lanes ? 0 : panel.size(), height);
          job.column += size_.image_floats.value() * size_.tile_images;
          job.out += height * job.out_step;
          left -= height;
        }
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
