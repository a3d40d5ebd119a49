// Choosing the local kernel for a kernel type and a problem.

template <class Job, class Config>
constexpr void prepare_local(conv_spec& spec) {
  using element = storage_t<typename Config::weights>;
  spec.table_bytes = channel_table::bytes(spec);
  spec.filter_bytes = checked(static_cast<index_t>(filter_elements(spec.filter))) * sizeof(element);
  spec.reads_plain_filter = true;
  spec.workspace.per_worker = Job::scratch_bytes(spec);
  spec.pack = &pack_table<typename Config::src, typename Config::dst>;
  spec.run = &run_with_io<Job, tensors_of<Config>, any_io<Config>>;
}

template <class Config>
constexpr void prepare(target /*isa*/, local_op /*operator*/, Config /*kernel*/, conv_spec& spec) {
  prepare_local<local_forward<storage_t<typename Config::weights>>, Config>(spec);
}

template <class Config>
constexpr void prepare(target /*isa*/, local_backward_data_op /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  prepare_local<local_data_gradient<storage_t<typename Config::weights>>, Config>(spec);
}

template <class Config>
constexpr void prepare(target /*isa*/, local_backward_filter_op /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  using job = local_filter_gradient<storage_t<typename Config::dst>>;
  spec.workspace.per_worker = job::scratch_bytes(spec);
  spec.run_filter_gradient = &run_with_reader<job, Config>;
}
