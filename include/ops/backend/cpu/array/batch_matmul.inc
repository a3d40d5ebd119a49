// batch_matmul: each panel of the right factor is packed once, and all rows of the left pass by it.

template <class Dtype, class Output>
class matmul_job {
  using product = plain_product<Dtype>;
  static constexpr index_t most_rows = 96;
  static constexpr index_t sums_pitch = product::widest * vector_bytes;

  // A worker's scratch starts with three sets of sums: a block's, the running ones and the totals.
  static constexpr checked panel_offset(const matmul_spec& spec) {
    return 3 * rows_together(spec) * sums_pitch;
  }
  static constexpr checked rows_offset(const matmul_spec& spec) {
    return panel_offset(spec) + product::panel_bytes(spec.depth, product::widest);
  }

 public:
  static constexpr index_t rows_together(const matmul_spec& spec) {
    return even_share(greater(spec.rows, 1), most_rows);
  }
  static constexpr workspace_needs workspace(const matmul_spec& spec) {
    const index_t rows = product::reads_in_place(spec.steps[1]) ? 0 : rows_together(spec);
    return {0, (rows_offset(spec) + (product::staged_row_bytes(spec.depth) * rows))
                   .in_whole_cache_lines()};
  }

  [[gnu::noinline]] static void launch(const array_call& call, line_multiplier tiles) {
    const matmul_job job(call, tiles);
    const checked products = checked(job.spec_.output.elements()) * job.spec_.depth;
    run_tasks(call.workers, job.tasks_.count(), products.value() / (4 * lanes), job);
  }

  void run(index_t first, index_t last, std::byte* scratch) const {
    std::byte* const packed = scratch + panel_offset(spec_).value();
    const auto& [out, left, right] = spec_.steps;
    index_t offsets[3]{};
    index_t columns = 0;
    auto at = tasks_.position(first);
    for (index_t task = first; task < last; ++task, tasks_.advance(at)) {
      const auto [cell, number, block] = at;
      const interval panel = panels_[number];
      if (task == first || block == 0) {
        offsets[0] = offsets[1] = offsets[2] = 0;
        spec_.batch.ref().locate(cell, 0, offsets);
        columns = product::pack_panel({data_[2] + offsets[2], right}, {spec_.depth, spec_.columns},
                                      panel, packed);
      }
      const index_t y = block * together_;
      const index_t rows = lesser(together_, spec_.rows - y);
      const input_words inputs =
          product::rows_of(plain_matrix{data_[1] + offsets[1], left}.from(y, 0),
                           {rows, spec_.depth}, scratch + rows_offset(spec_).value());
      std::byte* const to =
          data_[0] + offsets[0] + (y * out.row) + (panel.first * lanes * out.column);
      const bool is_long = product::is_float && spec_.depth > product_block_terms;
      if (!is_long && bytes_of<Output> == 4 && out.column == 4 && columns % lanes == 0) {
        product::multiply(tiles_, inputs, rows, packed, panel.size(), {to, out.row});
      } else {
        const strided sums{scratch, panel.size() * vector_bytes};
        sum_by_blocks(inputs, rows, packed, panel.size(), sums);
        product::template write<Output>(sums, to, out, {rows, columns});
      }
    }
  }

 private:
  matmul_job(const array_call& call, line_multiplier tiles)
      : spec_(call.spec_as<matmul_spec>()),
        data_(call.data),
        tiles_(tiles),
        panels_(product::panels_of(spec_.columns)),
        together_(rows_together(spec_)),
        tasks_{{spec_.batch.ref().cells(), panels_.count, divide_up(spec_.rows, together_)}} {}

  void sum_by_blocks(input_words inputs, index_t rows, const std::byte* panel, index_t width,
                     strided sums) const {
    const index_t depth = inputs.depth;
    const index_t most = product::is_float ? product_block_terms : depth;
    std::byte* const block = sums.data + (together_ * sums_pitch);
    blocked_sums blocks(sums.data, block + (together_ * sums_pitch), rows * width);
    for (index_t done = 0; done < depth; done += most, inputs.first += 4 * most) {
      inputs.depth = lesser(most, depth - done);
      if (product::is_float) blocks.make_room(inputs.depth);
      product::multiply(tiles_, inputs, rows, panel + (done * sums.step), width,
                        {done == 0 ? sums.data : block, sums.step});
      if (done > 0) blocks.add_to_sums(reinterpret_cast<const float*>(block));
    }
    blocks.finish();
  }

  const matmul_spec& spec_;
  std::byte* const* data_;
  line_multiplier tiles_;
  panel_split panels_;
  index_t together_;
  task_grid<3> tasks_;
};

template <class Dtype>
using matmul_job_for = matmul_job<Dtype, typename batch_matmul_op<Dtype>::output>;

template <class Dtype>
constexpr tile_schedule choose(target /*isa*/, batch_matmul_op<Dtype> /*operator*/,
                               const matmul_spec& spec) {
  return plain_product<Dtype>::tiles_for(spec.rows, matmul_job_for<Dtype>::rows_together(spec),
                                         spec.columns);
}

template <class Dtype, class Schedule>
constexpr array_entry array_entry_of(target /*isa*/, batch_matmul_op<Dtype> /*operator*/,
                                     Schedule /*held*/, const matmul_spec& spec) {
  using job = matmul_job_for<Dtype>;
  return {&run_on_tiles<job, Dtype, schedule_or<Schedule>(any_tiles)>, job::workspace(spec)};
}
