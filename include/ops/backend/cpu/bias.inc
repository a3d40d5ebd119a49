// The bias gradient. A task owns one vector of channels, and adds up its patches in a fixed order.

template <class Dst>
struct bias_gradient {
  static constexpr index_t most_pixels = finish_capacity / lanes;

  const bias_call& call;
  patch_mover read;

  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    const shape& size = call.gradient.size;
    for (index_t c = first * lanes; c < last * lanes; c += lanes) {
      patch image{0, c, 0, 0, lesser(lanes, size.c - c), size.h, size.w};
      long_sum total;
      for (; image.n < size.n; ++image.n) {
        image.for_each_part(most_pixels,
                            [&](const patch& part, index_t /*before*/) { add_part(part, total); });
      }
      store_first(static_cast<Dst*>(call.bias) + c, total.value(), image.channels);
    }
  }

  void add_part(const patch& part, long_sum& total) const {
    floats pixels[most_pixels + 3];
    read(call.gradient, part, {pixels, lanes, part});
    for (index_t i = 0; i < 3; ++i) pixels[part.pixels() + i] = floats{};
    floats sums[4]{};
    for (index_t i = 0; i < part.pixels(); i += 4) {
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j) sums[j] += pixels[i + j];
    }
    total.add((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }
};

template <class Src, class Dst, int Block>
status run_bias_gradient(const bias_call& call) {
  run_tasks(call.workers, divide_up(call.gradient.size.c, lanes), call.gradient.bytes / 32,
            bias_gradient<Dst>{call, reader_of<Src, Block>()});
  return {};
}

template <class Config>
constexpr void prepare(target /*isa*/, bias_backward_op /*operator*/, Config /*kernel*/,
                       bias_spec& spec) {
  spec.run = &run_bias_gradient<storage_t<typename Config::src>, storage_t<typename Config::dst>,
                                block_of<typename Config::src_layout>>;
}
