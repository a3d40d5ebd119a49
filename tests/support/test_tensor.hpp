// A tensor of any dtype and layout that owns guarded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include <ops/view.hpp>

#include "support/guarded_buffer.hpp"
#include "support/property.hpp"

namespace testing {

// Element `index` of an array of any dtype. A double holds every value and code exactly.
double read_element(const void* array, opkiln::dtype type, index_t index);
void write_element(void* array, opkiln::dtype type, index_t index, double value);

// Worked out here, apart from the library.
index_t offset_in(const opkiln::any_view& view, const opkiln::shape& at);

void for_each_index(const opkiln::shape& size,
                    const std::function<void(const opkiln::shape&)>& visit);
std::string to_string(const opkiln::shape& size);

// How a tensor lies in memory.
struct placement {
  opkiln::strides gaps{};  // Elements left unused after each image, plane, row and pixel.
  guard side = guard::end;
  index_t shift = 0;  // In elements.
};

// Inside a property: mostly without gaps, as kernels have their fast paths there.
placement pick_placement();

class test_tensor {
 public:
  // Starts out as poison.
  test_tensor(opkiln::dtype type, opkiln::layout order, const opkiln::shape& size,
              const placement& where = {});
  test_tensor(opkiln::dtype type, opkiln::layout order, const opkiln::shape& size,
              const opkiln::strides& steps, const placement& where);

  [[nodiscard]] const opkiln::any_view& view() const { return view_; }
  [[nodiscard]] std::span<std::byte> bytes() const { return memory_.bytes(); }
  [[nodiscard]] const opkiln::shape& shape() const { return view_.shape; }
  // The shape with the padding lanes of the last block.
  [[nodiscard]] opkiln::shape padded_shape() const;

  [[nodiscard]] double get(const opkiln::shape& at) const;
  void set(const opkiln::shape& at, double value) const;
  void fill(const std::function<double(const opkiln::shape&)>& value) const;
  // Floats in [-1, 1]; integers over their whole range, both ends often. Padding lanes stay poison.
  void randomize(std::uint32_t seed) const;

  [[nodiscard]] bool is_untouched() const;
  // False if a byte that belongs to no element or padding lane is no longer poison.
  [[nodiscard]] bool gaps_are_untouched() const;
  [[nodiscard]] std::string describe() const;

 private:
  opkiln::any_view view_;
  guarded_buffer memory_;
};

struct tolerance {
  double absolute = 0;
  double relative = 0;
};

// Fails unless both hold the same values, padding lanes included. NaN equals NaN.
void require_close(const test_tensor& got, const test_tensor& expected, const tolerance& allowed);
inline void require_same(const test_tensor& got, const test_tensor& expected) {
  require_close(got, expected, {});
}

}  // namespace testing
