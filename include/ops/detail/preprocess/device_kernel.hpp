// `preprocess` on a GPU. Its kernel type and its plans have the members of the host's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ops/detail/core/constant.hpp>
#include <ops/detail/core/device_constant.hpp>
#include <ops/detail/preprocess/spec.hpp>

namespace opkiln::detail {

template <class Element>
struct device_preprocess_op {};

struct device_preprocess_spec : preprocess_spec {
  const device_runtime* device = nullptr;
  status (*run)(const preprocess_call&) = nullptr;
};

template <class Dtype, class Layout>
class device_preprocess_plan {
 public:
  OPKILN_BY_FLAGS device_preprocess_plan() = default;
  OPKILN_BY_FLAGS explicit device_preprocess_plan(const device_preprocess_spec& spec)
      : spec_(spec) {}

  [[nodiscard]] constexpr const shape& output_shape() const { return spec_.output; }
  [[nodiscard]] static constexpr const char* instruction_set() { return "none"; }
  [[nodiscard]] static constexpr std::size_t workspace_bytes(int /*workers*/ = 1) { return 0; }

  OPKILN_BY_FLAGS status run(const frame& src, const view<Dtype, Layout, memory::device>& dst,
                             const context& resources = {}) const {
    status error;
    preprocess_call call{spec_};
    const bool is_valid = check_planned(spec_.run != nullptr, error) &&
                          check_extents("dst", spec_.output, dst, call.dst, error) &&
                          check_context(resources, {}, call.workers, error) &&
                          take_frame(src, call, error);
    return is_valid ? spec_.run(call) : error;
  }

 private:
  device_preprocess_spec spec_{};
};

template <class Dtype, class Layout, class Backend>
struct device_preprocess_kernel {
  // These two are for the library alone.
  using device_config = plain_config<device_preprocess_op<storage_t<Dtype>>, Backend>;
  using device_spec = device_preprocess_spec;
  using problem = preprocess_problem;
  using plan_type = device_preprocess_plan<Dtype, Layout>;

  OPKILN_BY_FLAGS static result<plan_type> plan(const problem& wanted) {
    const auto resolved = resolve_preprocess(wanted, Dtype{});
    if (!resolved) return resolved.error();
    device_spec spec{*resolved};
    if (auto prepared = device_entry<device_config, device_spec>::prepare(spec); !prepared)
      return prepared;
    return plan_type(spec);
  }
};

template <class Dtype, class Layout, class Backend, const preprocess_problem& Problem>
class constant_device_preprocess_plan {
  using kernel = device_preprocess_kernel<Dtype, Layout, Backend>;
  static constexpr auto resolved = resolve_preprocess(Problem, Dtype{});
  static_assert(std::is_empty_v<invalid_problem<reason(resolved.error())>>);

  static constexpr device_preprocess_spec given() { return {*resolved}; }

 public:
  static consteval shape output_shape() { return resolved->output; }
  static consteval std::size_t workspace_bytes(int /*workers*/ = 1) { return 0; }

  OPKILN_BY_FLAGS static status run(const frame& src, storage_t<Dtype>* dst,
                                    const context& resources = {}) {
    static constexpr auto known = pruned<typename kernel::device_config, &given>();
    return typename kernel::plan_type(known).run(src, {dst, known.output}, resources);
  }
  OPKILN_BY_FLAGS static status run(const std::uint8_t* src, storage_t<Dtype>* dst,
                                    const context& resources = {}) {
    return run(frame{.planes = {{src}}}, dst, resources);
  }
};

}  // namespace opkiln::detail
