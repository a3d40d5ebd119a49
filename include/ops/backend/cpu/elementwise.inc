// Elementwise operators, as functions for the loop of map. Every element is a float in a lane
// between its load and its store.

template <class Element>
class real_reader {
 public:
  explicit real_reader(const quantizer& codes)
      : scale_(splat(codes.scale)), zero_point_(ints{} + codes.zero_point) {}

  [[gnu::always_inline]] floats operator()(vector_of<Element> v) const {
    if constexpr (std::is_integral_v<Element>) {
      return rounded_product(to_floats(v - zero_point_), scale_);
    } else {
      return v;
    }
  }

 private:
  floats scale_;
  ints zero_point_;
};

template <class Src, class Dst, combination Combines, bool Divides, bool IsNonlinear>
class elementwise_formula {
 public:
  using settings = elementwise_spec;

  explicit elementwise_formula(const elementwise_spec& spec)
      : read_(spec.src),
        read_other_(spec.other),
        f_(spec.activation),
        range_(spec.key.types.dst, spec.dst.zero_point),
        factor_(splat(Divides ? spec.dst.scale : 1 / spec.dst.scale)),
        zero_point_(ints{} + spec.dst.zero_point) {}

  [[nodiscard]] pack_of<Dst> apply(const pack_of<Src>& given) const {
    return finish(read_(given.raw));
  }
  [[nodiscard]] pack_of<Dst> apply(const pack_of<Src>& given, const pack_of<Src>& other) const {
    const floats a = read_(given.raw);
    const floats b = read_other_(other.raw);
    return finish(Combines == combination::sum ? a + b : rounded_product(a, b));
  }

 private:
  [[nodiscard]] pack_of<Dst> finish(floats v) const {
    v = activate<IsNonlinear>(f_, v);
    if constexpr (is_float_dtype<Dst>) {
      return v;
    } else {
      return round_to_ints(range_.saturate(Divides ? v / factor_ : v * factor_)) + zero_point_;
    }
  }

  real_reader<storage_t<Src>> read_;
  real_reader<storage_t<Src>> read_other_;
  activation f_;
  code_range range_;
  floats factor_;
  ints zero_point_;
};

// A call's tensors as arrays of five axes, with padding lanes and all: dst, src and any other.
template <std::size_t Arrays>
struct tensor_arrays {
  array_reach arrays[Arrays]{};
  std::byte* data[Arrays]{};
  array_walk<Arrays> walk{};

  [[gnu::noinline]] constexpr explicit tensor_arrays(const weightless_call& call) {
    const tensor* const all[]{&call.dst, &call.src, &call.other};
    for (std::size_t i = 0; i < Arrays; ++i) {
      arrays[i].element_bytes = all[i]->bits / 8;
      data[i] = all[i]->data;
    }
    const tensor& dst = call.dst;
    const index_t extents[]{dst.block(), dst.size.w, dst.size.h, dst.planes(), dst.size.n};
    for (int axis = 0; axis < 5; ++axis) {
      walk.add_axis(extents[axis], [&](std::size_t i) {
        const shape& size = all[i]->size;
        const strides& step = all[i]->step;
        const index_t own[]{size.c, size.w, size.h, size.c, size.n};
        const index_t steps[]{1, step.pixel, step.row, step.plane, step.batch};
        // A block's lanes count even with one channel, unless that is repeated over several.
        const bool is_repeated = own[axis] == 1 && (axis > 0 || dst.size.c > 1);
        return is_repeated ? 0 : steps[axis] * arrays[i].element_bytes;
      });
    }
    walk.simplify();
  }
};

struct elementwise_schedule {
  bool is_nonlinear = false;  // The activation is more than a clamp.
  bool stages = false;
};

template <std::size_t Arrays, bool MayStage>
[[gnu::noinline]] status map_tensors(const weightless_call& call, row_mapper map) {
  const auto& spec = call.spec_as<elementwise_spec>();
  const tensor_arrays<Arrays> all(call);
  map_job::launch<MayStage>(all.walk.ref(), all.arrays, all.data, call.workers, map, &spec);
  const shape& size = call.dst.size;
  const auto zero = static_cast<std::uint8_t>(spec.dst.zero_point);
  for (index_t n = 0; n < size.n && call.dst.padded_channels() > size.c; ++n)
    clear_padding_lanes(call.dst, {n, 0, 0, 0, size.c, size.h, size.w}, zero);
  return {};
}

template <class Src, class Dst, combination Combines, bool Divides, elementwise_schedule Schedule>
status run_elementwise(const weightless_call& call) {
  using formula = elementwise_formula<Src, Dst, Combines, Divides, Schedule.is_nonlinear>;
  using signature = std::conditional_t<Combines == combination::none, Dst(Src), Dst(Src, Src)>;
  constexpr map_inputs only_other_repeats{0b11, 0b10, 0b10};
  return map_tensors<1 + signature_parts<signature>::count, Schedule.stages>(
      call, row_mapper_of<formula, only_other_repeats, signature>);
}

template <class Problem, combination Combines, class Config>
constexpr elementwise_schedule choose(target /*isa*/,
                                      elementwise_operator<Problem, Combines> /*op*/,
                                      Config /*kernel*/, const weightless_call& call) {
  const tensor_arrays<Combines == combination::none ? 2 : 3> all(call);
  return {call.spec_as<elementwise_spec>().activation.function > activation::kind::clamp,
          map_method(all.walk.ref(), all.arrays).stages};
}

template <class Config>
constexpr elementwise_schedule every_elementwise_schedule() {
  if constexpr (requires { Config::fixed.activation; }) {
    return {
        !Config::fixed.activation || Config::fixed.activation->function > activation::kind::clamp,
        true};
  } else {
    return {false, true};
  }
}

template <class Problem, combination Combines, class Config>
constexpr void prepare(target /*isa*/, elementwise_operator<Problem, Combines> /*operator*/,
                       Config /*kernel*/, elementwise_spec& spec) {
  constexpr auto schedule = schedule_or<Config>(every_elementwise_schedule<Config>());
  spec.run = &run_elementwise<typename Config::src, typename Config::dst, Combines,
                              Config::operation::divides, schedule>;
}
