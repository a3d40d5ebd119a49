// Constant problems on microcontrollers, in the fewest instructions and the least memory.
#pragma once

#include <cstddef>

#include <ops/backend/cpu/firmware/plans.hpp>

namespace opkiln {

/// A `constant_plan` with kernels of its own on `isa::mcu` and `isa::helium`: for the forward
/// convolutions and max pooling in qs8 and NHWC, and for map, copy, gather, reductions of integers
/// and resizing without interpolation. Anything else is just its `constant_plan`, and needs that
/// operator's backend header.
///
/// Those kernels run on the calling thread, and take a workspace that is aligned to 4 bytes. The
/// output of a convolution or a pool may overlap its input, if it starts at least `lead_bytes()`
/// below it.
template <class Kernel, const typename Kernel::problem& Problem, class... Options>
using firmware_plan = typename detail::firmware::plan_for<Kernel, Problem, Options...>::type;

/// Runs firmware plans of convolutions and pools, each on the output of the one before, a row at a
/// time. The tensors between them never exist whole: the workspace holds the rows that each window
/// needs. It has `workspace_bytes`, `lead_bytes`, `input_shape` and `output_shape` as they do.
template <class... Plans>
class row_pipeline : public detail::firmware::constant_chain<typename Plans::window_layer...> {
  static_assert(detail::firmware::read_each_other<typename Plans::window_layer...>(),
                "opkiln: each layer of a row_pipeline must read the whole output of the one "
                "before, and only the last may have a residual");
  static constexpr bool has_residual = (... || Plans::window_layer::has_residual);

 public:
  /// `weights` are each layer's, with `{}` for a pool.
  [[gnu::always_inline]] static status run(const std::int8_t* src,
                                           const packed_weights (&weights)[sizeof...(Plans)],
                                           std::int8_t* dst, const context& resources = {})
    requires(!has_residual)
  {
    return row_pipeline::run_all(src, weights, nullptr, dst, resources);
  }
  [[gnu::always_inline]] static status run(const std::int8_t* src,
                                           const packed_weights (&weights)[sizeof...(Plans)],
                                           const std::int8_t* residual, std::int8_t* dst,
                                           const context& resources = {})
    requires has_residual
  {
    return row_pipeline::run_all(src, weights, residual, dst, resources);
  }
};

}  // namespace opkiln
