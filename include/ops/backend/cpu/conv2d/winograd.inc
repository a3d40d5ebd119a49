// conv2d of 3x3 by Winograd's minimal filtering. A block of tiles is transformed once. Each panel
// then takes one product for each place in a tile, with tiles for pixels, and transforms it back.

template <class Products, int Tile>
class winograd_conv {
  static constexpr int depth = Products::depth;
  static constexpr int turn = turn_words<Products>;
  static constexpr index_t vector_channels = index_t{lanes} * depth;
  static constexpr index_t widest_pitch = widest_window_panel<Products> * vector_bytes;
  using input_vector = std::conditional_t<depth == 1, floats, elements_of<std::uint16_t>>;
  using shape_type = winograd_shape<form_of<Products>>;

  // The blocks, and the offsets into a worker's scratch, which starts with staged rows. The inputs
  // of one place are a run of tiles for each vector of channels.
  struct block_map {
    size2 tiles;
    size2 block;
    index_t input_step = 0;  // These two lead to the next place. A line more spreads the places
    index_t sum_step = 0;    // over the sets of the cache.
    index_t corners = 0;
    index_t turns = 0;
    index_t sums = 0;
    index_t inputs = 0;
    index_t end = 0;

    constexpr block_map(const conv_geometry& g, const shape_type& size)
        : tiles{divide_up(g.output.h, Tile), divide_up(g.output.w, Tile)} {
      const index_t vectors = divide_up(size.inputs, vector_channels);
      const index_t most = bounded(transformed_block_bytes / (size.places * vectors * vector_bytes),
                                   fewest_block_tiles, most_block_tiles);
      block.w = even_share(tiles.w, most_row_pixels / Tile);
      block.h = even_share(tiles.h, most / block.w);
      const index_t count = (block.h * block.w) + spare_pixels;
      input_step =
          round_up(vectors * block.h * block.w * vector_bytes, 2 * cache_line) + cache_line;
      sum_step = round_up(count * widest_pitch, 2 * cache_line) + cache_line;
      // The rows of finished pixels take the place of the staged ones.
      corners =
          greater(staged_bytes<depth>({Tile + 2, (block.w * Tile) + 2}, vector_channels).value(),
                  Tile * Tile * block.w * widest_pitch);
      turns = corners + (count * index_t{sizeof(index_t)});
      sums = round_up(turns + (size.depth / turn * index_t{sizeof(index_t)}), cache_line);
      inputs = sums + (size.places * sum_step);
      end = inputs + (size.places * input_step);
    }
  };

 public:
  static constexpr void describe(conv_spec& spec) {
    spec.workspace.per_worker = block_map(spec.geometry, shape_type(spec)).end;
  }

  [[gnu::noinline]] static void launch(const conv_call& call, const conv_io& io, pass_adder tiles) {
    const winograd_conv job(call, io, tiles);
    const index_t tasks = job.tasks_.count();
    run_tasks(call.workers, tasks,
              with_few_shares(call.workers, tasks / job.size_.panels.count,
                              nanoseconds_of(*call.spec, 2 * depth)),
              job);
  }

  // A task is one panel of one block.
  void run(index_t first, index_t last, std::byte* scratch) const {
    tabulate(scratch);
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [n, row, column, group, panel] = at;
      const index_t y = row * map_.block.h;
      const index_t x = column * map_.block.w;
      const patch tiles{n,
                        group * size_.inputs,
                        y,
                        x,
                        size_.inputs,
                        lesser(map_.block.h, map_.tiles.h - y),
                        lesser(map_.block.w, map_.tiles.w - x)};
      if (task == first || panel == 0) transform(tiles, scratch);
      multiply(tiles.pixels(), group, size_.panels[panel], scratch);
      transform_back(tiles, group, size_.panels[panel], scratch);
    }
  }

 private:
  winograd_conv(const conv_call& call, const conv_io& io, pass_adder tiles)
      : call_(call),
        io_(io),
        add_pass_(tiles),
        size_(*call.spec),
        map_(call.spec->geometry, size_),
        run_bytes_(map_.block.h * map_.block.w * vector_bytes),
        tasks_{{call.dst.size.n, divide_up(map_.tiles.h, map_.block.h),
                divide_up(map_.tiles.w, map_.block.w), call.spec->geometry.groups,
                size_.panels.count}} {}

  void tabulate(std::byte* scratch) const {
    auto* corner = reinterpret_cast<index_t*>(scratch + map_.corners);
    for (index_t i = 0; i < run_bytes_; i += vector_bytes) *corner++ = i;
    for (index_t i = 0; i < spare_pixels; ++i) *corner++ = 0;
    auto* place = reinterpret_cast<index_t*>(scratch + map_.turns);
    for (index_t word = 0; word < size_.depth; word += turn)
      *place++ = (word / lanes * run_bytes_) + (word % lanes * 4);
  }

  void transform(const patch& tiles, std::byte* scratch) const {
    std::byte* run = scratch + map_.inputs;
    for (index_t c = 0; c < tiles.channels; c += vector_channels, run += run_bytes_) {
      for (index_t y = 0; y < tiles.rows; ++y) {
        const patch outputs{tiles.n,
                            tiles.c + c,
                            (tiles.y + y) * Tile,
                            tiles.x * Tile,
                            lesser(vector_channels, tiles.channels - c),
                            Tile,
                            tiles.columns * Tile};
        stage_padded<depth>(call_, io_.read_src, outputs, vector_channels, scratch);
        transform_input_tiles<Tile, input_vector>(
            scratch, tiles.columns, run + (y * tiles.columns * vector_bytes), map_.input_step);
      }
    }
  }

  void multiply(index_t tiles, index_t group, interval panel, std::byte* scratch) const {
    const index_t turns = size_.depth / turn;
    const index_t each = even_share(turns, pass_words / turn);
    window_pass job{scratch + map_.inputs,
                    reinterpret_cast<const index_t*>(scratch + map_.corners),
                    nullptr,
                    0,
                    call_.filter + size_.offset(group, panel.first).value(),
                    nullptr,
                    scratch + map_.sums};
    for (index_t place = 0; place < size_.places; ++place) {
      job.places = reinterpret_cast<const index_t*>(scratch + map_.turns);
      job.starts = zero_starts;
      for (index_t done = 0; done < turns; done += each) {
        job.turns = lesser(each, turns - done);
        add_pass_(job, panel.size(), tiles);
        job.places += job.turns;
        job.weights += job.turns * turn * panel.size() * vector_bytes;
        job.starts = nullptr;
      }
      job.inputs += map_.input_step;
      job.sums += map_.sum_step;
    }
  }

  void transform_back(const patch& tiles, index_t group, interval panel, std::byte* scratch) const {
    static_assert(most_row_pixels * widest_pitch <= sums_bytes);
    const shape& size = call_.dst.size;
    const index_t pitch = panel.size() * vector_bytes;
    const index_t width = tiles.columns * Tile;
    const index_t first = panel.first * lanes;
    patch part{tiles.n,
               (group * size_.outputs) + first,
               tiles.y * Tile,
               tiles.x * Tile,
               lesser(panel.last * lanes, size_.outputs) - first,
               1,
               lesser(width, size.w - (tiles.x * Tile))};
    const bool finishes_rows_together = part.columns == width && Tile * width * pitch <= sums_bytes;
    for (index_t y = 0; y < tiles.rows; ++y) {
      transform_sum_tiles<Tile, typename Products::vector>(
          scratch + map_.sums + (y * tiles.columns * pitch), map_.sum_step, tiles.columns,
          channel_table(call_).starts() + part.c, pitch, scratch);
      const index_t rows = lesser(Tile, size.h - part.y);
      part.rows = finishes_rows_together ? rows : 1;
      for (index_t row = 0; row < rows; row += part.rows, part.y += part.rows)
        io_.finish(call_, io_, part, scratch + (row * width * pitch), pitch / 4);
    }
  }

  const conv_call& call_;
  const conv_io& io_;
  pass_adder add_pass_;
  shape_type size_;
  block_map map_;
  index_t run_bytes_;
  task_grid<5> tasks_;
};
