// The plan of fused convolutions. It never changes, so one can serve many threads at once. An error
// leaves the output untouched.
#pragma once

#include <cstddef>
#include <span>

#include <ops/conv_plan.hpp>
#include <ops/detail/fused/run.hpp>

namespace opkiln {

/// Runs `separable` or `inverted_residual`. It works as a `conv_plan` does, with weights for each
/// stage.
template <class Arguments>
class fused_plan {
  using parameters = detail::conv_parameters<Arguments>;
  using src_view = typename Arguments::src;
  using dst_view = typename Arguments::dst;

 public:
  struct stage_weights {
    typename parameters::filter filter{};
    typename parameters::bias bias{};  ///< May be left out.
  };
  struct plain_weights {
    stage_weights expand{};  ///< `separable` has none.
    stage_weights depthwise{};
    stage_weights project{};
  };
  struct stage_shapes {
    filter_shape expand{};
    filter_shape depthwise{};
    filter_shape project{};
  };
  /// Added to the sums of the last stage.
  using addends = typename conv_plan<Arguments>::addends;

  OPKILN_BY_FLAGS fused_plan() = default;
  OPKILN_BY_FLAGS constexpr explicit fused_plan(const detail::fused_spec& spec) : spec_(spec) {}

  OPKILN_BY_FLAGS [[nodiscard]] constexpr const shape& input_shape() const {
    return spec_.stages[spec_.first_stage].geometry.input;
  }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr const shape& output_shape() const {
    return spec_.last().geometry.output;
  }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr stage_shapes filter_shapes() const {
    return {spec_.stages[0].filter, spec_.stages[1].filter, spec_.stages[2].filter};
  }
  /// The kernel, with its signature in full.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr const kernel_key& key() const { return spec_.last().key; }
  /// The name of a tag in `ops::isa`, or "none" on a backend other than the CPU.
  [[nodiscard]] constexpr const char* instruction_set() const { return spec_.isa; }

  /// The workspace that `run` needs on an executor with this many workers. It holds the strips.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::size_t workspace_bytes(int workers = 1) const {
    return detail::workspace_of(spec_, false).bytes(workers);
  }
  /// The same for plain weights, which `run` packs there on each call.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::size_t plain_workspace_bytes(int workers = 1) const {
    return detail::workspace_of(spec_, true).bytes(workers);
  }
  /// The storage that `pack` needs, at any alignment.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::size_t packed_bytes() const {
    return static_cast<std::size_t>(detail::packed_size(spec_) + detail::cache_line - 1);
  }

  /// Copies the weights of all stages into `storage`, in the form that the kernel reads.
  OPKILN_BY_FLAGS result<packed_weights> pack(const plain_weights& weights,
                                              std::span<std::byte> storage,
                                              stream_ref stream = {}) const {
    return detail::cold_call(&detail::pack_stages)(spec_, erased(weights), storage, stream);
  }

  /// Runs with packed weights.
  OPKILN_BY_FLAGS status run(const src_view& src, const packed_weights& weights,
                             const dst_view& dst, const context& resources) const {
    return detail::run_fused(spec_, {src, dst}, weights, resources);
  }
  OPKILN_BY_FLAGS status run(const src_view& src, const packed_weights& weights,
                             const addends& added, const dst_view& dst,
                             const context& resources) const {
    return detail::run_fused(spec_,
                             {src, dst, &detail::check_addends, &added.full_bias, &added.residual},
                             weights, resources);
  }

  /// Runs with plain weights.
  OPKILN_BY_FLAGS status run(const src_view& src, const plain_weights& weights, const dst_view& dst,
                             const context& resources) const {
    return detail::run_fused(spec_, {src, dst}, erased(weights), resources);
  }
  OPKILN_BY_FLAGS status run(const src_view& src, const plain_weights& weights,
                             const addends& added, const dst_view& dst,
                             const context& resources) const {
    return detail::run_fused(spec_,
                             {src, dst, &detail::check_addends, &added.full_bias, &added.residual},
                             erased(weights), resources);
  }

 private:
  friend const detail::device_runtime* device_of(const fused_plan& plan) {
    return plan.spec_.last().device;
  }

  OPKILN_BY_FLAGS static detail::fused_operands erased(const plain_weights& weights) {
    const auto& [expand, depthwise, project] = weights;
    return {{{expand.filter, expand.bias},
             {depthwise.filter, depthwise.bias},
             {project.filter, project.bias}}};
  }

  detail::fused_spec spec_{};
};

}  // namespace opkiln
