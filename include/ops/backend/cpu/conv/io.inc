// Choosing a kernel's `conv_io` from its dtypes, its layouts and its schedule.

// Which parts of a `conv_io` a kernel can reach.
struct io_schedule {
  bool stages_inputs = false;
  bool has_epilogue = false;   // Beyond what the tiles do themselves.
  bool moves_outputs = false;  // And a residual, where vectors cannot be stored in place.
  bool has_full_bias = false;
  bool is_nonlinear = false;  // The activation is more than a clamp.
};

// False when the kernel's type rules out every activation but a clamp.
template <class Config>
inline constexpr bool may_be_nonlinear =
    Config::operation::role == conv_role::forward &&
    (has_epilogue_option<Config> || !Config::fixed.activation ||
     Config::fixed.activation->function > activation::kind::clamp);

template <class Config>
inline constexpr io_schedule any_io{true, true, true, true, may_be_nonlinear<Config>};

// True when every panel or vector of f32 outputs can be stored as it is.
constexpr bool has_whole_output_vectors(const conv_call& call) {
  const conv_geometry& g = call.spec->geometry;
  if (call.spec->key.types.src != f32{} || adds_before_epilogue(call)) return false;
  if (call.dst.channels_last) return g.group_outputs() % lanes == 0;
  return call.dst.block() >= lanes && (g.groups == 1 || g.group_outputs() % lanes == 0);
}

constexpr io_schedule choose_io(const conv_call& call, bool stages_inputs, bool has_epilogue) {
  return {stages_inputs, has_epilogue, has_epilogue && !has_whole_output_vectors(call),
          call.full_bias.is_present(), call.spec->activation.function > activation::kind::clamp};
}

template <class Src, class Dst, io_schedule Io>
constexpr auto finisher_of() {
  constexpr dtype dst = Dst{};
  if constexpr (std::is_same_v<Src, f32> && !Io.moves_outputs) {
    return &finish_in_whole_vectors<Io.is_nonlinear>;
  } else if constexpr (dtype(Src{}).is_float()) {
    return &finish_floats<storage_t<Dst>, Io.is_nonlinear>;
  } else if constexpr (dst.is_float()) {
    return &finish_dequantizing<Io.is_nonlinear>;
  } else if constexpr (dst.is_quantized()) {
    return &finish_quantizing<storage_t<Dst>, Io.has_full_bias>;
  } else {
    return &finish_wrapping<storage_t<Dst>>;
  }
}

// All that a kernel's code depends on in its type, so that types which agree in it share the code.
template <class Src, class Dst, int SrcBlock, int DstBlock>
struct conv_tensors {
  using src = Src;
  static constexpr int src_block = SrcBlock;

  template <io_schedule Io>
  static constexpr conv_io io = [] {
    conv_io made{};
    if constexpr (Io.stages_inputs) made.read_src = reader_of<storage_t<Src>, SrcBlock>();
    if constexpr (Io.has_full_bias)
      made.read_bias = reader_of<storage_t<bias_dtype<Dst>>, DstBlock>();
    if constexpr (Io.moves_outputs) {
      made.read_dst = reader_of<storage_t<Dst>, DstBlock>();
      made.write_dst = &move_patch<sizeof(storage_t<Dst>), DstBlock, toward::planes>;
    }
    if constexpr (Io.has_epilogue) made.finish = finisher_of<Src, Dst, Io>();
    return made;
  }();
};

template <class Config>
using tensors_of =
    conv_tensors<typename Config::src, typename Config::dst, block_of<typename Config::src_layout>,
                 block_of<typename Config::dst_layout>>;

// The entry point of a job that is made from a call and its `conv_io`.
template <class Job, class Tensors, io_schedule Io>
status run_with_io(const conv_call& call) {
  Job::launch(call, Tensors::template io<Io>);
  return {};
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
