// conv2d for many input channels. A block's inputs are staged once, as one padded image for each
// chunk of channels, and tiles read their windows from there.

// Turns one panel's sums for a block of pixels into results. A group has so many `outputs`.
inline void finish_panel(const conv_call& call, const conv_io& io, patch block, index_t group,
                         index_t outputs, interval panel, std::byte* sums) {
  block.c = (group * outputs) + (panel.first * lanes);
  block.channels = lesser(panel.last * lanes, outputs) - (panel.first * lanes);
  const index_t pitch = panel.size() * lanes;
  block.for_each_part(finish_capacity / pitch, [&](const patch& part, index_t before) {
    io.finish(call, io, part, sums + (4 * before * pitch), pitch);
  });
}

template <class Products>
class chunked_conv {
  static constexpr int depth = Products::depth;
  static constexpr int turn = turn_words<Products>;
  static constexpr index_t table_entry = sizeof(index_t);

  // The blocks, and the offsets into a worker's scratch, which starts with the sums.
  struct block_map {
    index_t pitch;  // Of a staged pixel, in elements. Floats are read by whole vectors.
    index_t chunks;
    size2 block;
    checked totals;
    checked corners;
    checked places;
    checked staged;
    checked chunk_bytes;
    checked end;

    constexpr block_map(const conv_geometry& g, const shape_of<Products>& size)
        : pitch(depth == 1 ? size.chunk : size.chunk_from(0)),
          chunks(divide_up(size.inputs, size.chunk)) {
      for (index_t pixels = most_block_pixels;; pixels /= 2) {
        block = block_of_at_most(g.output, pixels);
        chunk_bytes = staged_bytes<depth>(area_under(g, block), pitch);
        if ((chunk_bytes * chunks).value() <= staged_block_bytes || pixels < 8 * spare_pixels)
          break;
      }
      const index_t pixels = (block.h * block.w) + spare_pixels;
      totals = pixels * widest_window_panel<Products> * vector_bytes;
      corners = totals + (depth == 1 ? blocked_sums::totals_size(totals, size.depth) : 0);
      places = corners + (pixels * table_entry);
      staged = (places + checked(size.depth / turn) * table_entry).in_whole_cache_lines();
      end = staged + chunk_bytes * chunks;
    }
  };

 public:
  static constexpr void describe(conv_spec& spec) {
    const shape_of<Products> size(spec, chunk_words);
    spec.workspace.per_worker = block_map(spec.geometry, size).end;
  }

  [[gnu::noinline]] static void launch(const conv_call& call, const conv_io& io, pass_adder tiles) {
    const chunked_conv job(call, io, tiles);
    const index_t tasks = job.tasks_.count();
    run_tasks(call.workers, tasks,
              with_few_shares(call.workers, tasks / job.size_.panels.count,
                              nanoseconds_of(*call.spec, depth)),
              job);
  }

  void run(index_t first, index_t last, std::byte* scratch) const {
    const shape& size = call_.dst.size;
    size2 tabulated = 0;
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [n, row, column, group, panel] = at;
      const index_t y = row * map_.block.h;
      const index_t x = column * map_.block.w;
      const size2 extent{lesser(map_.block.h, size.h - y), lesser(map_.block.w, size.w - x)};
      const patch block{n, group * size_.inputs, y, x, size_.inputs, extent.h, extent.w};
      if (extent != tabulated) tabulate(tabulated = extent, scratch);
      if (task == first || panel == 0) stage(block, scratch + map_.staged.value());
      multiply(block, group, size_.panels[panel], scratch);
    }
  }

 private:
  chunked_conv(const conv_call& call, const conv_io& io, pass_adder tiles)
      : call_(call),
        io_(io),
        add_pass_(tiles),
        size_(*call.spec, chunk_words),
        map_(call.spec->geometry, size_) {
    const shape& size = call.dst.size;
    tasks_ = {{size.n, divide_up(size.h, map_.block.h), divide_up(size.w, map_.block.w),
               call.spec->geometry.groups, size_.panels.count}};
  }

  static index_t* table_at(std::byte* scratch, checked offset) {
    return reinterpret_cast<index_t*>(scratch + offset.value());
  }

  void tabulate(size2 block, std::byte* scratch) const {
    const conv_geometry& g = call_.spec->geometry;
    const index_t pixel = map_.pitch * (4 / depth);
    const index_t row = area_under(g, block).w * pixel;
    index_t* corner = table_at(scratch, map_.corners);
    for (index_t y = 0; y < block.h; ++y) {
      for (index_t x = 0; x < block.w; ++x)
        *corner++ = (y * g.stride.h * row) + (x * g.stride.w * pixel);
    }
    for (index_t i = 0; i < spare_pixels; ++i) *corner++ = 0;

    index_t* place = table_at(scratch, map_.places);
    for (index_t chunk = 0; chunk < map_.chunks; ++chunk) {
      const index_t bytes = size_.chunk_from(chunk * size_.chunk) * (4 / depth);
      for (index_t y = 0; y < g.window.h; ++y) {
        for (index_t x = 0; x < g.window.w; ++x) {
          const index_t tap = (chunk * map_.chunk_bytes.value()) + (y * g.dilation.h * row) +
                              (x * g.dilation.w * pixel);
          for (index_t i = 0; i < bytes; i += 4 * turn) *place++ = tap + i;
        }
      }
    }
  }

  void stage(const patch& block, std::byte* staged) const {
    patch chunk = block;
    for (index_t c = 0; c < block.channels; c += size_.chunk, staged += map_.chunk_bytes.value()) {
      chunk.c = block.c + c;
      chunk.channels = lesser(size_.chunk, block.channels - c);
      stage_padded<depth>(call_, io_.read_src, chunk, map_.pitch, staged);
    }
  }

  void multiply(const patch& block, index_t group, interval panel, std::byte* scratch) const {
    const index_t turns = size_.depth / turn;
    const index_t each = even_share(turns, pass_words / turn);
    window_pass job{scratch + map_.staged.value(),
                    table_at(scratch, map_.corners),
                    table_at(scratch, map_.places),
                    0,
                    call_.filter + size_.offset(group, panel.first).value(),
                    channel_table(call_).starts() + (group * size_.outputs) + (panel.first * lanes),
                    scratch};
    blocked_sums blocks(scratch, scratch + map_.totals.value(), block.pixels() * panel.size());
    for (index_t done = 0; done < turns; done += each) {
      job.turns = lesser(each, turns - done);
      if constexpr (depth == 1) blocks.make_room(job.turns * turn);
      add_pass_(job, panel.size(), block.pixels());
      job.places += each;
      job.weights += each * turn * panel.size() * vector_bytes;
      job.starts = nullptr;
    }
    if constexpr (depth == 1) blocks.finish();
    finish_panel(call_, io_, block, group, size_.outputs, panel, scratch);
  }

  const conv_call& call_;
  const conv_io& io_;
  pass_adder add_pass_;
  shape_of<Products> size_;
  block_map map_;
  task_grid<5> tasks_{};
};
