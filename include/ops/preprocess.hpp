// From a camera's frame to a network's input in one pass, which reads only the pixels that it
// needs: crop, convert, rotate, mirror, resize, and normalise or quantize.
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <cstddef>
#include <type_traits>

#include <ops/constant_plan.hpp>
#include <ops/detail/core/scratch.hpp>
#include <ops/detail/preprocess/device_kernel.hpp>
#include <ops/detail/preprocess/spec.hpp>
#include <ops/preprocess_problem.hpp>

namespace opkiln {

/// It never changes, so one can serve many threads at once.
template <class Dtype, class Layout>
class preprocess_plan {
 public:
  OPKILN_BY_FLAGS preprocess_plan() = default;
  OPKILN_BY_FLAGS constexpr preprocess_plan(const detail::preprocess_spec& spec,
                                            const detail::preprocess_entry& entry, const char* isa)
      : spec_(spec), entry_(entry), isa_(isa) {}

  /// One image.
  [[nodiscard]] constexpr const shape& output_shape() const { return spec_.output; }
  /// The name of a tag in `ops::isa`, or "none" on the reference.
  [[nodiscard]] constexpr const char* instruction_set() const { return isa_; }
  /// It holds for every crop.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::size_t workspace_bytes(int workers = 1) const {
    return entry_.workspace.bytes(workers);
  }

  /// An error leaves `dst` untouched.
  OPKILN_BY_FLAGS status run(const frame& src, const view<Dtype, Layout>& dst,
                             const context& resources = {}) const {
    status error;
    detail::preprocess_call call{spec_};
    if (detail::check_planned(entry_.run != nullptr, error) &&
        detail::check_extents("dst", spec_.output, dst, call.dst, error) &&
        detail::check_context(resources, entry_.workspace, call.workers, error) &&
        detail::take_frame(src, call, error))
      entry_.run(call);
    return error;
  }

 private:
  detail::preprocess_spec spec_{};
  detail::preprocess_entry entry_{};
  const char* isa_ = "none";
};

namespace detail::inline OPKILN_FLAGS {

template <class Dtype, pixel_reading Reading, class Target>
constexpr preprocess_entry preprocess_entry_on(Target isa, const preprocess_spec& spec) {
  using operation = preprocess_op<storage_t<Dtype>, Reading>;
  require_strict_floats<operation>();
  if constexpr (requires { preprocess_entry_of(isa, operation{}, spec); }) {
    return preprocess_entry_of(isa, operation{}, spec);
  } else {
    require_backend<operation, false>();
    return {};
  }
}

}  // namespace detail::inline OPKILN_FLAGS

namespace detail {

template <class Dtype, class Layout, class Backend>
struct host_preprocess_kernel {
  using problem = preprocess_problem;
  using plan_type = preprocess_plan<Dtype, Layout>;

  /// Validates a problem and prepares to run it. Allocates nothing.
  OPKILN_BY_FLAGS static constexpr result<plan_type> plan(const problem& wanted) {
    using targets = typename detail::targets_of<Backend>::type;
    detail::require_backend<Backend, !std::is_void_v<targets>>();
    const auto spec = detail::resolve_preprocess(wanted, Dtype{});
    if (!spec) return spec.error();
    return plan_on(*spec, targets{});
  }

 private:
  template <class Targets>
  OPKILN_BY_FLAGS static constexpr result<plan_type> plan_on(const detail::preprocess_spec& spec,
                                                             Targets /*best first*/) {
    if constexpr (boost::mp11::mp_empty<Targets>::value) {
      return status(errc::unsupported_cpu);
    } else {
      using best = boost::mp11::mp_front<Targets>;
      if (!best::available()) return plan_on(spec, boost::mp11::mp_rest<Targets>{});
      const auto entry =
          detail::preprocess_entry_on<Dtype, detail::pixel_reading::any>(best{}, spec);
      return plan_type(spec, entry, best::isa::name);
    }
  }
};

template <class Dtype, class Layout, class Backend, const preprocess_problem& Problem>
class constant_host_preprocess_plan {
  static constexpr auto resolved = resolve_preprocess(Problem, Dtype{});
  static_assert(std::is_empty_v<invalid_problem<reason(resolved.error())>>);
  static constexpr preprocess_spec spec = *resolved;

  template <class... Targets>
  struct on_any {
    static constexpr preprocess_entry entries[]{
        preprocess_entry_on<Dtype, spec.reading>(Targets{}, spec)..., {}};

    OPKILN_BY_FLAGS static const preprocess_entry& best() {
      std::size_t first = 0;
      static_cast<void>((... || (Targets::available() || (++first, false))));
      return entries[first];
    }
  };
  using kernels = mp::mp_rename<typename targets_of<Backend>::type, on_any>;

 public:
  static consteval shape output_shape() { return spec.output; }
  static consteval std::size_t workspace_bytes(int workers = 1) {
    std::size_t most = 0;
    for (const auto& each : kernels::entries)
      most = each.workspace.bytes(workers) > most ? each.workspace.bytes(workers) : most;
    return most;
  }

  /// `dst` has no gaps. An error leaves it untouched.
  OPKILN_BY_FLAGS static status run(const frame& src, storage_t<Dtype>* dst,
                                    const context& resources = {}) {
    const preprocess_entry& entry = kernels::best();
    if (entry.run == nullptr) return status(errc::unsupported_cpu);
    static constexpr tensor form = dense_tensor(spec.output, Dtype{}, Layout{});
    preprocess_call call{spec};
    const array_argument output[]{fill(call.dst, form, dst)};
    errc fault = check_run(output, resources, entry.workspace, call.workers);
    if (fault == errc::ok && take_frame(src, call, fault)) entry.run(call);
    return status(fault);
  }
  /// A whole frame in one piece, without padding.
  OPKILN_BY_FLAGS static status run(const std::uint8_t* src, storage_t<Dtype>* dst,
                                    const context& resources = {}) {
    return run(frame{.planes = {{src}}}, dst, resources);
  }
};

}  // namespace detail

/// `Dtype` and `Layout` are those of the output. On a GPU, the frame's planes are in its memory.
template <class Dtype, class Layout, class Backend>
struct preprocess : std::conditional_t<Backend::info.space == memory::host,
                                       detail::host_preprocess_kernel<Dtype, Layout, Backend>,
                                       detail::device_preprocess_kernel<Dtype, Layout, Backend>> {
  static_assert(boost::mp11::mp_contains<mp_list<f32, f16, bf16, u8, qs8, qa8>, Dtype>::value,
                "opkiln: preprocess gives f32, f16, bf16, u8, qs8 or qa8");
};

namespace detail {

template <class Kernel, const preprocess_problem& Problem>
class constant_preprocess_plan;

template <class Dtype, class Layout, class Backend, const preprocess_problem& Problem>
class constant_preprocess_plan<preprocess<Dtype, Layout, Backend>, Problem>
    : public std::conditional_t<Backend::info.space == memory::host,
                                constant_host_preprocess_plan<Dtype, Layout, Backend, Problem>,
                                constant_device_preprocess_plan<Dtype, Layout, Backend, Problem>> {
};

}  // namespace detail

/// It has the code of one kind of format alone, and for 8-bit outputs uses no floats.
template <class Kernel, const typename Kernel::problem& Problem, class... Options>
  requires std::is_same_v<typename Kernel::problem, preprocess_problem>
class constant_plan<Kernel, Problem, Options...>
    : public detail::constant_preprocess_plan<Kernel, Problem> {
  static_assert(sizeof...(Options) == 0, "opkiln: only a convolution takes a residual or slices");
};

/// Plans and runs in one call, with scratch that it allocates. The problem needs no `output`.
template <class Backend = cpu, class Dtype, class Layout, memory Space>
OPKILN_BY_FLAGS status run_preprocess(const frame& src, const view<Dtype, Layout, Space>& dst,
                                      preprocess_problem problem,
                                      detail::threads_or_stream<Backend> on = {}) {
  if (!problem.output) problem.output = {dst.shape().h, dst.shape().w};
  const auto plan = preprocess<Dtype, Layout, Backend>::plan(problem);
  if (!plan) return plan.error();
  return detail::with_scratch(
      plan->workspace_bytes(detail::context_of(on).executor.workers()), nullptr, on,
      [&](const context& resources) { return plan->run(src, dst, resources); });
}

/// Where a box of the output lies in the frame. What lies outside the picture is cut off.
OPKILN_BY_FLAGS constexpr result<box> box_in_frame(const preprocess_problem& problem, box found,
                                                   rectangle crop = {}) {
  status error;
  if (!detail::check_geometry(problem, error) || !detail::settle_crop(problem.frame, crop, error))
    return error;
  const auto [across, down, is_transposed] = detail::geometry_of(problem, crop);
  if (is_transposed) found = {found.top, found.left, found.bottom, found.right};
  if (across.direction < 0) std::swap(found.left, found.right);
  if (down.direction < 0) std::swap(found.top, found.bottom);
  return box{across.position_in_frame(found.left), down.position_in_frame(found.top),
             across.position_in_frame(found.right), down.position_in_frame(found.bottom)};
}

}  // namespace opkiln
