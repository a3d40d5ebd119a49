// MegDNN's Rotate and RelayoutFormat.
#include <algorithm>
#include <stdexcept>
#include <string>

#include <ops/megdnn.hpp>

#include "conformance/open_case.hpp"

namespace conformance {
namespace {

ops::megdnn::relayout_mode mode_of(const json& params) {
  const auto& names = ops::megdnn::relayout_mode_names;
  const std::string name = params.at("mode");
  const auto* const found = std::ranges::find(names, name);
  if (found == names.end()) throw std::runtime_error("the mode " + name + " is unknown");
  return static_cast<ops::megdnn::relayout_mode>(found - names.begin());
}

}  // namespace

index_t image_row_axes(const json& params, bool of_source) {
  const std::string name = params.at("mode");
  if (of_source) return name.starts_with("NHWCD4I") ? 2 : 0;
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  if (name.ends_with("NHWCD4I")) return 2;
  return has("DENSEI") ? 3 : has("GROUPI") ? 4 : has("CHANI") ? 1 : 0;
}

ops::status run_rotate(const open_case& given, const testing::subject& on) {
  const ops::any_view src = given.input("src").view(ops::nhwc{});
  const bool clockwise = given.params.value("clockwise", true);
  const auto plan = on.plan_rotate(
      src.dtype, src.layout,
      {src.shape, clockwise ? ops::rotation::clockwise : ops::rotation::counterclockwise});
  return plan ? plan->run(src, given.output.view(ops::nhwc{}), given.stage->lend()) : plan.error();
}

ops::status run_relayout(const open_case& given, const testing::subject& on) {
  const case_tensor& src = given.input("src");
  const case_tensor& dst = given.output;
  const auto number = [&](const char* name, index_t otherwise) {
    return given.params.value(name, otherwise);
  };
  return on.relayout_format(
      {mode_of(given.params), number("oc", 0), number("group", 1),
       number("image_pitch_alignment", 1)},
      {src.data(), src.type(), ops::megdnn::physical_shape(src.shape()), src.codes()},
      {dst.data(), dst.type(), ops::megdnn::physical_shape(dst.shape()), dst.codes()},
      given.stage->lend());
}

}  // namespace conformance
