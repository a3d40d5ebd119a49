// One tensor of a conformance case, in guarded memory and at the case's strides.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include <ops/quantization.hpp>
#include <ops/view.hpp>

#include "support/engine.hpp"
#include "support/guarded_buffer.hpp"
#include "support/stage.hpp"

namespace conformance {

using nlohmann::json;
using ops::index_t;

class case_tensor {
 public:
  // Starts out as poison.
  explicit case_tensor(const json& description);

  // Takes the elements of the description's .npy file.
  void load(const std::filesystem::path& folder);
  // Puts each row of an image `pitch` bytes after the one before, the rows being the first `axes`.
  void pitch_rows(index_t axes, index_t alignment);

  // From then on, `data` and `view` are where the stage's kernels see it.
  void place_on(testing::stage& on) {
    placed_ = on.place(memory_.bytes());
    space_ = on.space();
  }

  [[nodiscard]] ops::dtype type() const { return type_; }
  [[nodiscard]] const ops::quantizer& codes() const { return codes_; }
  [[nodiscard]] const std::vector<index_t>& shape() const { return shape_; }
  // Negative axes count from the end.
  [[nodiscard]] index_t extent(index_t axis) const;
  [[nodiscard]] index_t count() const;
  [[nodiscard]] std::byte* data() const { return placed_; }
  [[nodiscard]] ops::memory space() const { return space_; }
  // As activations. The physical shape must be that of `order`.
  [[nodiscard]] ops::any_view view(ops::layout order) const;

  [[nodiscard]] bool is_untouched() const;
  // "" if it matches, and if its gaps are untouched where they must be. Else what differs.
  [[nodiscard]] std::string compare(const case_tensor& expected, double atol, double rtol) const;

 private:
  void allocate();
  // Calls `visit(index in the file, offset in memory)`.
  void for_each_element(const std::function<void(index_t, index_t)>& visit) const;

  std::string file_;
  ops::dtype type_;
  ops::quantizer codes_;
  std::vector<index_t> shape_;
  std::vector<index_t> strides_;
  bool is_image_ = false;
  testing::guarded_buffer memory_;
  std::byte* placed_ = nullptr;
  ops::memory space_ = ops::memory::host;
};

}  // namespace conformance
