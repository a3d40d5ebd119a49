// The validated description of fused convolutions: their stages, and the strips that they work in.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include <ops/detail/conv/spec.hpp>

namespace opkiln::detail {

inline constexpr std::size_t most_stages = 3;

struct fused_spec;

struct stage_memory {
  const std::byte* table = nullptr;
  const std::byte* filter = nullptr;
};
using stages_memory = std::array<stage_memory, most_stages>;

struct fused_spec {
  // Expand, depthwise and project, each as if it ran on whole tensors.
  std::array<conv_spec, most_stages> stages{};
  std::size_t first_stage = 0;  // 1 without an expand.
  // The backend fills in the rest.
  const char* isa = "none";
  index_t strip_rows = 0;  // Of the output.
  workspace_needs stage_workspace{};
  // A GPU takes all rows at once, and has the tensors between the stages in that workspace.
  status (*run_on_device)(const fused_spec&, const conv_call&, const stages_memory&) = nullptr;

  OPKILN_BY_FLAGS [[nodiscard]] constexpr bool expands() const { return first_stage == 0; }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr const conv_geometry& window_geometry() const {
    return stages[1].geometry;
  }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr const conv_spec& last() const { return stages.back(); }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::span<const conv_spec> used() const {
    return std::span(stages).subspan(first_stage);
  }
};

// The tensors are those of the whole.
struct fused_call : conv_call {
  const fused_spec* stages = nullptr;
};

}  // namespace opkiln::detail
