// Choosing a kernel's `conv_io` from its dtypes and layout.

// False when the kernel's type rules out every activation but a clamp.
template <class Config>
inline constexpr bool may_curve =
    Config::operation::role == conv_role::forward &&
    (!Config::fixed.activation || Config::fixed.activation->function > activation::kind::clamp);

template <class Src, class Dst, bool Curves>
constexpr auto finisher_of() {
  constexpr dtype dst = Dst{};
  if constexpr (dtype(Src{}).is_float()) {
    return &finish_floats<storage_t<Dst>, Curves>;
  } else if constexpr (dst.is_float()) {
    return &finish_dequantizing<Curves>;
  } else if constexpr (dst.is_quantized()) {
    return &finish_quantizing<storage_t<Dst>>;
  } else {
    return &finish_wrapping<storage_t<Dst>>;
  }
}

template <class Config, int Block = block_of<typename Config::dst_layout>,
          class Dst = typename Config::dst>
inline constexpr conv_io io_of{
    reader_of<storage_t<typename Config::src>, block_of<typename Config::src_layout>>(),
    reader_of<storage_t<bias_dtype<Dst>>, Block>(), reader_of<storage_t<Dst>, Block>(),
    &move_patch<sizeof(storage_t<Dst>), Block, toward::planes>,
    finisher_of<typename Config::src, Dst, may_curve<Config>>()};

// The entry point of a job that is made from a call and its `conv_io`.
template <class Job, class Config>
status run_with_io(const conv_call& call) {
  Job::launch(call, io_of<Config>);
  return {};
}

// For a job that takes only calls that it `suits`, and reads the same packed weights as the other.
template <class Direct, class Job, class Config>
status run_direct_if_suited(const conv_call& call) {
  return Direct::suits(call) ? Direct::launch(call) : run_with_io<Job, Config>(call);
}

// A rough guess, for deciding whether threads are worth waking.
[[gnu::noinline]] inline checked nanoseconds_of(const conv_spec& spec, index_t depth = 1) {
  // Validation has shown that both tensors and the filter can be counted.
  const conv_geometry& g = spec.geometry;
  const index_t inputs = g.input.n * g.input.c * g.input.h * g.input.w;
  const index_t outputs = g.output.n * g.output.c * g.output.h * g.output.w;
  const checked products = checked(outputs) * (g.group_inputs() * g.taps());
  return (products.value() / (4 * depth * lanes)) + ((inputs + outputs) / (2 * lanes));
}

// The entry point of a filter gradient, both of whose inputs are read alike.
template <class Job, class Config>
status run_with_reader(const filter_gradient_call& call) {
  Job::launch(call,
              reader_of<storage_t<typename Config::src>, block_of<typename Config::src_layout>>());
  return {};
}
