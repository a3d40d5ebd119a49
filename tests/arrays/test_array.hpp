// An array of any dtype and strides between guard pages, and random forms for one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <ops/dims.hpp>
#include <ops/dtype.hpp>

#include "support/guarded_buffer.hpp"
#include "support/property.hpp"

namespace ops = opkiln;

namespace arrays {

using ops::index_t;
using testing::one_in;
using testing::pick;
using testing::pick_from;
using testing::require;

using exact = long double;  // Holds every dtype's values.
using values = std::vector<exact>;
inline constexpr exact inf = __builtin_infl();
inline constexpr exact no_number = __builtin_nanl("");

class test_array {
 public:
  // `given` is in C order. If it is left out, the elements are poison.
  test_array(ops::dtype type, const ops::array_form& form, const values& given = {},
             testing::guard side = testing::guard::end);

  [[nodiscard]] ops::dtype type() const { return type_; }
  [[nodiscard]] const ops::array_form& form() const { return form_; }
  [[nodiscard]] std::byte* first() const { return buffer_.data() + before_; }
  [[nodiscard]] std::span<std::byte> bytes() const { return buffer_.bytes(); }

  // In C order, and broadcast to `shape`.
  [[nodiscard]] values read(const ops::dims& shape) const;
  [[nodiscard]] values read() const { return read(form_.shape); }
  // The same without gaps.
  [[nodiscard]] test_array dense(const ops::dims& shape) const {
    return {type_, shape, read(shape)};
  }
  [[nodiscard]] bool has_only_elements_written() const;

 private:
  [[nodiscard]] std::vector<index_t> offsets(const ops::dims& shape) const;

  ops::dtype type_;
  ops::array_form form_;
  index_t before_ = 0;
  testing::guarded_buffer buffer_;
};

// These work inside a property.
ops::dims pick_shape(int least_rank, int most_rank, index_t most_elements);
// One that broadcasts to `shape`, and has the same `kept` last axes.
ops::dims pick_part(const ops::dims& shape, int kept = 0);
// Plain, or permuted, reversed and with gaps. Only an input may repeat its elements.
ops::array_form pick_form(const ops::dims& shape, bool is_input);
testing::guard pick_guard();
// Multiples of `unit` in [low, high].
test_array pick_array(ops::dtype type, const ops::array_form& form, exact low, exact high,
                      exact unit = 1);

values counted(index_t count, const std::function<exact(index_t)>& value_at);
ops::dims joined(ops::dims front, const ops::dims& back);

// NaN equals NaN. An error may be `absolute` plus `relative` times the value.
void require_close(const values& got, const values& wanted, exact absolute = 0, exact relative = 0);
// The errors that docs/operators.md gives for long sums of equal terms.
inline constexpr exact long_sum_error = 1e-5L;
inline constexpr exact long_product_error = 4e-5L;
// Between neighbouring values of a float dtype, relative to them.
exact spacing_of(ops::dtype type);

}  // namespace arrays
