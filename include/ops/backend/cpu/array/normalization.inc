// Normalisation in three passes over a row: its mean, its variance about that, and the result. All
// count from the row's first element, so a large mean costs no digits and a constant row gives 0.

template <class Dtype>
class normalization_job {
  static constexpr index_t bytes = bytes_of<Dtype>;

 public:
  static errc launch(const array_call& call) {
    const normalization_job job(call);
    run_tasks(call.workers, job.spec_.rows, job.spec_.arrays[0].bytes / 16, job);
    return errc::ok;
  }

  // A task is a row.
  [[gnu::flatten]] void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    const index_t length = spec_.channels * spec_.pixels;
    const auto count = static_cast<float>(length);
    for (index_t row = first; row < last; ++row) {
      const std::byte* const from = data_[1] + (row * length * bytes);
      statistics own{};
      if (!spec_.keeps_mean) {
        own.origin = read_repeated<Dtype>(from).raw;
        own.mean = splat(sum<false>(from, length, own) / count);
      }
      own.factor = 1 / square_root(splat((sum<true>(from, length, own) / count) + spec_.epsilon));
      const index_t channel = row % spec_.groups * spec_.channels;
      std::byte* const to = data_[0] + (row * length * bytes);
      if (spec_.pixels == 1) {
        write<true>(from, to, length, channel, own);
        continue;
      }
      for (index_t c = 0, offset = 0; c < spec_.channels; ++c, offset += spec_.pixels * bytes)
        write<false>(from + offset, to + offset, spec_.pixels, channel + c, own);
    }
  }

 private:
  struct statistics {
    floats origin;
    floats mean;
    floats factor;

    [[nodiscard]] floats centred(const std::byte* from, index_t count) const {
      return read_lanes<Dtype>(from, count).raw - origin - mean;
    }
  };

  explicit normalization_job(const array_call& call)
      : spec_(call.spec_as<normalization_spec>()), data_(call.data) {}

  // Two sums take turns, to hide the latency of an addition.
  template <bool OfSquares>
  static float sum(const std::byte* from, index_t length, const statistics& own) {
    long_sum total;
    for (index_t i = 0; i < length;) {
      floats sums[2]{};
      for (const index_t end = lesser(i + (sum_block_terms * lanes), length); i < end; i += lanes) {
        floats v;
        if (rarely(end - i < lanes)) {
          const auto rest = static_cast<std::int32_t>(end - i);
          v = lanes_where(lane_numbers() < rest, own.centred(from + (i * bytes), rest), floats{});
        } else {
          v = own.centred(from + (i * bytes), lanes);
        }
        v = OfSquares ? multiply_add(v, v, sums[0]) : v + sums[0];
        sums[0] = sums[1];
        sums[1] = v;
      }
      total.add(sums[0] + sums[1]);
    }
    return sum_of_lanes(total.value());
  }

  template <bool LanesAreChannels>
  void write(const std::byte* from, std::byte* to, index_t length, index_t channel,
             const statistics& own) const {
    const std::byte* const scales = data_[2] + (channel * bytes);
    const std::byte* const biases = data_[3] + (channel * bytes);
    floats scale = read_repeated<Dtype>(scales).raw;
    floats bias = read_repeated<Dtype>(biases).raw;
    for (index_t i = 0; i < length; i += lanes) {
      const index_t count = rarely(length - i < lanes) ? length - i : lanes;
      if constexpr (LanesAreChannels) {
        scale = read_lanes<Dtype>(scales + (i * bytes), count).raw;
        bias = read_lanes<Dtype>(biases + (i * bytes), count).raw;
      }
      const floats v = own.centred(from + (i * bytes), count) * own.factor;
      write_lanes<Dtype>(to + (i * bytes), multiply_add(v, scale, bias), count);
    }
  }

  const normalization_spec& spec_;
  std::byte* const* data_;
};

template <class Problem, class Dtype, class Schedule>
constexpr array_entry array_entry_of(target /*isa*/, normalization_op<Problem, Dtype> /*operator*/,
                                     Schedule /*held*/, const normalization_spec& /*spec*/) {
  return {&normalization_job<Dtype>::launch};
}
