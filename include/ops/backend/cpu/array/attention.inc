// attention by blocks of queries and of keys. Each query keeps its largest score so far and the sum
// of its weights; when a block brings a larger one, what it has summed is scaled down to match.

template <class Dtype, bool HasMask>
class attention_job {
  using product = plain_product<Dtype>;
  // A block's scores stay in the second cache. Microcontrollers have no room for so many.
  static constexpr index_t most_queries = is_fallback ? 24 : 96;
  static constexpr index_t block_keys = 384;

  // Offsets into a worker's scratch, which starts with a block's scores.
  struct scratch_map {
    index_t score_pitch;
    checked sum_pitch;
    checked block_sums;
    checked sums;
    checked queries;
    checked keys;  // These two are of one head, packed.
    checked values;
    checked end;

    constexpr explicit scratch_map(const attention_spec& spec)
        : score_pitch(4 * round_up(lesser(spec.keys, block_keys), lanes)),
          sum_pitch(checked(round_up(spec.channels, lanes)) * 4),
          block_sums(score_pitch * most_queries),
          sums(block_sums + (sum_pitch * most_queries)),
          queries(sums + (sum_pitch * most_queries)),
          keys(queries + (product::staged_row_bytes(spec.depth) * most_queries)),
          values(keys + checked(round_up(spec.keys, lanes)) * spec.depth * 4),
          end((values + sum_pitch * spec.keys).in_whole_cache_lines()) {}
  };

  struct running_softmax {
    floats most;   // These two are the same in all lanes.
    floats decay;  // Of the earlier blocks, against the last.
    floats totals;

    // While all keys are masked, each has the weight 0.
    [[nodiscard]] floats origin() const { return lanes_where(most == -infinity, floats{}, most); }
  };

 public:
  static constexpr index_t queries_together(const attention_spec& spec) {
    return even_share(greater(spec.queries, 1), most_queries);
  }
  static constexpr workspace_needs workspace(const attention_spec& spec) {
    return {0, scratch_map(spec).end};
  }
  static constexpr tile_schedule tiles_of(const attention_spec& spec) {
    const auto with = [&](index_t columns) {
      return product::tiles_for(spec.queries, queries_together(spec), columns);
    };
    return union_of(union_of(with(lesser(spec.keys, block_keys)), with(spec.keys % block_keys)),
                    with(spec.channels));
  }

  [[gnu::noinline]] static void launch(const array_call& call, line_multiplier tiles) {
    const attention_job job(call, tiles);
    const checked products = checked(job.spec_.output.elements()) * job.spec_.keys;
    run_tasks(call.workers, job.tasks_.count(), products.value() / (2 * lanes), job);
  }

  // A task is a block of one head's queries.
  void run(index_t first, index_t last, std::byte* scratch) const {
    index_t offsets[5]{};
    const auto matrix = [&](int i) { return plain_matrix{data_[i] + offsets[i], spec_.steps[i]}; };
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      if (task == first || at[1] == 0) {
        for (index_t& each : offsets) each = 0;
        spec_.batch.ref().locate(at[0], 0, offsets);
        pack_head(matrix(2), matrix(3), scratch);
      }
      const index_t y = at[1] * together_;
      const index_t rows = lesser(together_, spec_.queries - y);
      attend(product::rows_of(matrix(1).from(y, 0), {rows, spec_.depth},
                              scratch + map_.queries.value()),
             matrix(HasMask ? 4 : 1).from(y, 0), rows, scratch);
      product::template write<Dtype>({scratch + map_.sums.value(), map_.sum_pitch.value()},
                                     data_[0] + offsets[0] + (y * spec_.steps[0].row),
                                     spec_.steps[0], {rows, spec_.channels});
    }
  }

 private:
  attention_job(const array_call& call, line_multiplier tiles)
      : spec_(call.spec_as<attention_spec>()),
        data_(call.data),
        tiles_(tiles),
        map_(spec_),
        together_(queries_together(spec_)),
        tasks_{{spec_.batch.ref().cells(), divide_up(spec_.queries, together_)}} {}

  [[nodiscard]] std::byte* key_panel(std::byte* scratch, index_t first_key, interval panel) const {
    return scratch + map_.keys.value() + ((first_key + (panel.first * lanes)) * spec_.depth * 4);
  }
  [[nodiscard]] std::byte* value_panel(std::byte* scratch, interval panel) const {
    return scratch + map_.values.value() + (panel.first * spec_.keys * vector_bytes);
  }

  void pack_head(const plain_matrix& keys, const plain_matrix& values, std::byte* scratch) const {
    for (index_t first = 0; first < spec_.keys; first += block_keys) {
      const index_t count = lesser(block_keys, spec_.keys - first);
      const panel_split panels = product::panels_of(count);
      for (index_t p = 0; p < panels.count; ++p) {
        product::pack_panel(keys.from(first, 0).transposed(), {spec_.depth, count}, panels[p],
                            key_panel(scratch, first, panels[p]));
      }
    }
    const panel_split panels = product::panels_of(spec_.channels);
    for (index_t p = 0; p < panels.count; ++p)
      product::pack_panel(values, {spec_.keys, spec_.channels}, panels[p],
                          value_panel(scratch, panels[p]));
  }

  // Leaves the results in the sums.
  void attend(const input_words& queries, const plain_matrix& addends, index_t rows,
              std::byte* scratch) const {
    running_softmax running[most_queries];
    for (index_t y = 0; y < rows; ++y) running[y] = {splat(-infinity), floats{}, floats{}};
    for (index_t first = 0; first < spec_.keys; first += block_keys) {
      const index_t count = lesser(block_keys, spec_.keys - first);
      const panel_split keys = product::panels_of(count);
      for (index_t p = 0; p < keys.count; ++p) {
        product::multiply(tiles_, queries, rows, key_panel(scratch, first, keys[p]), keys[p].size(),
                          {scratch + (keys[p].first * vector_bytes), map_.score_pitch});
      }
      const auto scores = [&](index_t y) {
        return reinterpret_cast<float*>(scratch + (y * map_.score_pitch));
      };
      // In two loops, so that no row waits for its own maximum.
      for (index_t y = 0; y < rows; ++y)
        score(scores(y), addends.from(y, first), count, running[y]);
      for (index_t y = 0; y < rows; ++y) weigh(scores(y), count, running[y]);
      const panel_split values = product::panels_of(spec_.channels);
      for (index_t p = 0; p < values.count; ++p) {
        const interval panel = values[p];
        product::multiply(tiles_, {scratch, map_.score_pitch, 0, count}, rows,
                          value_panel(scratch, panel) + (first * panel.size() * vector_bytes),
                          panel.size(),
                          {scratch + map_.block_sums.value() + (panel.first * vector_bytes),
                           map_.sum_pitch.value()});
      }
      for (index_t y = 0; y < rows; ++y)
        add_block(scratch + (y * map_.sum_pitch.value()), running[y], {first, first + count});
    }
  }

  // Turns one query's products into scores. Its decay is left as an exponent.
  [[gnu::flatten]] void score(float* products, [[maybe_unused]] const plain_matrix& addends,
                              index_t count, running_softmax& own) const {
    const floats scale = splat(spec_.scale);
    floats most[2]{own.most, own.most};
    const auto take = [&](index_t i, index_t present) {
      floats v = rounded_product(load(products + i), scale);
      if constexpr (HasMask)
        v += read_apart<Dtype>(addends.from(0, i).data, addends.steps.column, present).raw;
      if (present < lanes)
        v = lanes_where(lane_numbers() < static_cast<std::int32_t>(present), v, splat(-infinity));
      store(products + i, v);
      v = max(v, most[0]);  // The two take turns.
      most[0] = most[1];
      most[1] = v;
    };
    const index_t whole = count & -lanes;
#pragma GCC unroll 2
    for (index_t i = 0; i < whole; i += lanes) take(i, lanes);
    if (whole < count) take(whole, count - whole);
    const floats before = own.most;
    own.most = max(most[0], most[1]);
#pragma GCC unroll 4
    for (int apart = 1; apart < lanes; apart *= 2)
      own.most = max(own.most, permute(own.most, lane_numbers() ^ apart));
    own.decay = before - own.origin();
  }

  // Turns them into weights.
  [[gnu::flatten]] static void weigh(float* scores, index_t count, running_softmax& own) {
    const floats origin = own.origin();
    own.decay = exponential(own.decay);
    floats totals{};
    index_t i = 0;
    for (; i + (3 * lanes) < count; i += 4 * lanes) {
      floats weights[4];
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j) weights[j] = load(scores + i + (j * lanes)) - origin;
      exponentiate(weights);
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j) store(scores + i + (j * lanes), weights[j] = pinned(weights[j]));
      totals += (weights[0] + weights[1]) + (weights[2] + weights[3]);
    }
    for (; i < count; i += lanes) {
      const floats weight = pinned(exponential(load(scores + i) - origin));
      store(scores + i, weight);
      totals += weight;
    }
    own.totals = multiply_add(own.totals, own.decay, totals);
  }

  void add_block(std::byte* row, const running_softmax& own, interval keys) const {
    const auto* const block = reinterpret_cast<const float*>(row + map_.block_sums.value());
    auto* const sums = reinterpret_cast<float*>(row + map_.sums.value());
    const bool is_last = keys.last == spec_.keys;
    const float total = is_last ? sum_of_lanes(own.totals) : 1;
    const bool is_zeroed = spec_.zeroes_nan_rows && !(total > 0);
    const floats factor = splat(1 / total);
    for (index_t c = 0; c < spec_.channels; c += lanes) {
      floats v = load(block + c);
      if (keys.first > 0) v = multiply_add(load(sums + c), own.decay, v);
      store(sums + c, is_zeroed ? floats{} : v * factor);
    }
  }

  const attention_spec& spec_;
  std::byte* const* data_;
  line_multiplier tiles_;
  scratch_map map_;
  index_t together_;
  task_grid<2> tasks_;
};

template <class Dtype, bool HasMask>
constexpr tile_schedule choose(target /*isa*/, attention_op<Dtype, HasMask> /*operator*/,
                               const attention_spec& spec) {
  return attention_job<Dtype, HasMask>::tiles_of(spec);
}

template <class Dtype, bool HasMask, class Schedule>
constexpr array_entry array_entry_of(target /*isa*/, attention_op<Dtype, HasMask> /*operator*/,
                                     Schedule /*held*/, const attention_spec& spec) {
  using job = attention_job<Dtype, HasMask>;
  return {&run_on_tiles<job, Dtype, schedule_or<Schedule>(any_tiles)>, job::workspace(spec)};
}
