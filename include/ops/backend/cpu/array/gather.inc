// gather. All indices are checked before anything is read through one.

struct gather_schedule {
  bool looks_up = false;  // A table of 256 bytes, which any 8-bit index is inside of.
  bool copies_entries = false;
};

template <class Index>
constexpr bool is_lookup(const gather_spec& spec) {
  return bytes_of<Index> == 1 && spec.entries == 256 && spec.entry_bytes == 1 && spec.outer == 1;
}

struct lookup_job {
  static constexpr index_t task_bytes = 32768;
  const array_call& call;

  static errc launch(const array_call& given) {
    const index_t count = given.spec_as<gather_spec>().count;
    run_tasks(given.workers, divide_up(count, task_bytes), count / 16, lookup_job{given});
    return errc::ok;
  }

  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    alignas(cache_line) std::uint8_t table[256];  // A copy, which no store can alias.
    std::memcpy(table, call.data[1], sizeof table);
    const std::byte* const places = call.data[2];
    std::byte* const to = call.data[0];
    const index_t end = lesser(last * task_bytes, call.spec_as<gather_spec>().count);
    index_t i = first * task_bytes;
    for (; i + vector_bytes <= end; i += vector_bytes)
      store_whole(to + i, look_up_bytes(table, load_as<words>(places + i)));
    store_bytes(to + i, look_up_bytes(table, load_bytes(places + i, end - i)), end - i);
  }
};

template <class Index>
class gather_job {
  using index = storage_t<Index>;

 public:
  static errc launch(const array_call& call) {
    const gather_job job(call);
    if (!job.are_inside()) return errc::index_out_of_range;
    const index_t entries = job.spec_.outer * job.spec_.count;
    run_tasks(call.workers, entries, entries * (1 + (job.spec_.entry_bytes / 16)), job);
    return errc::ok;
  }

  // A task is an entry of the output.
  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    switch (spec_.entry_bytes) {
      case 1:
        return copy_entries<1>(first, last);
      case 4:
        return copy_entries<4>(first, last);
      default:
        return copy_entries<0>(first, last);
    }
  }

 private:
  explicit gather_job(const array_call& call)
      : spec_(call.spec_as<gather_spec>()), data_(call.data) {}

  [[nodiscard, gnu::flatten]] bool are_inside() const {
    using element = lane_element<Index>;
    const auto last =
        static_cast<element>(std::int64_t{spec_.entries} - 1 < std::numeric_limits<element>::max()
                                 ? spec_.entries - 1
                                 : std::numeric_limits<element>::max());
    pack<bool> is_outside = false;
    for (index_t i = 0; i < spec_.count; i += lanes) {
      const auto places =
          read_lanes<Index>(data_[2] + (i * bytes_of<Index>), lesser(lanes, spec_.count - i));
      is_outside = is_outside || places > last || ~places > last;
    }
    for (int apart = 1; apart < lanes; apart *= 2)
      is_outside = is_outside || is_outside.exchanged(apart);
    return is_outside.raw[0] == 0;
  }

  // `Bytes` is 0 for any size.
  template <int Bytes>
  void copy_entries(index_t first, index_t last) const {
    const index_t bytes = Bytes == 0 ? spec_.entry_bytes : Bytes;
    const index_t entries = spec_.entries;
    const auto* const places = reinterpret_cast<const index*>(data_[2]);
    std::byte* to = data_[0] + (first * bytes);
    while (first < last) {
      const std::byte* const table = data_[1] + (first / spec_.count * entries * bytes);
      const index_t start = first % spec_.count;
      const index_t end = lesser(spec_.count, start + last - first);
      for (index_t i = start; i < end; ++i, to += bytes) {
        const auto place = static_cast<index_t>(+places[i]);
        std::memcpy(to, table + ((place < 0 ? place + entries : place) * bytes),
                    static_cast<std::size_t>(bytes));
      }
      first += end - start;
    }
  }

  const gather_spec& spec_;
  std::byte* const* data_;
};

template <class Dtype, class Index>
constexpr gather_schedule choose(target /*isa*/, gather_op<Dtype, Index> /*operator*/,
                                 const gather_spec& spec) {
  return {is_lookup<Index>(spec), !is_lookup<Index>(spec)};
}

template <class Dtype, class Index, class Schedule>
constexpr array_entry array_entry_of(target /*isa*/, gather_op<Dtype, Index> /*operator*/,
                                     Schedule /*held*/, [[maybe_unused]] const gather_spec& spec) {
  constexpr auto schedule = schedule_or<Schedule>(gather_schedule{bytes_of<Index> == 1, true});
  if constexpr (schedule.looks_up) {
    if (is_lookup<Index>(spec)) return {&lookup_job::launch};
  }
  if constexpr (schedule.copies_entries && lanewise::takes_packs)
    return {&gather_job<Index>::launch};
  return {};
}
