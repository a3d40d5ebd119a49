#include "arrays/test_array.hpp"

#include <algorithm>
#include <boost/mp11/algorithm.hpp>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <sstream>
#include <type_traits>
#include <utility>

namespace arrays {
namespace {

// Calls `visit` with a value of the type that holds the dtype's elements.
template <class Visit>
void with_storage(ops::dtype type, const Visit& visit) {
  using known =
      ops::mp_list<ops::f32, ops::f16, ops::bf16, ops::i8, ops::u8, ops::i16, ops::i32, ops::i64>;
  if (type == ops::boolean{}) return visit(std::uint8_t{});
  boost::mp11::mp_for_each<known>([&]<class Dtype>(Dtype tag) {
    if (type == tag) visit(ops::storage_t<Dtype>{});
  });
}

template <class Stored>
using widened = std::conditional_t<std::is_integral_v<Stored>, std::int64_t, float>;

std::string text_of(const ops::dims& numbers) {
  std::string text = "{";
  for (const index_t each : numbers) text += " " + std::to_string(each);
  return text + " }";
}

}  // namespace

test_array::test_array(ops::dtype type, const ops::array_form& form, const values& given,
                       testing::guard side)
    : type_(type), form_(form) {
  const std::vector<index_t> places = offsets(form.shape);
  if (places.empty()) return;
  const auto [lowest, highest] = std::ranges::minmax(places);
  before_ = -lowest;
  buffer_ =
      testing::guarded_buffer(static_cast<std::size_t>(highest - lowest + (type.bits() / 8)), side);
  require(given.empty() || given.size() == places.size(), "a value for each element");
  with_storage(type, [&]<class Stored>(Stored /*tag*/) {
    for (std::size_t i = 0; i < given.size(); ++i)
      *reinterpret_cast<Stored*>(first() + places[i]) =
          static_cast<Stored>(static_cast<widened<Stored>>(given[i]));
  });
}

std::vector<index_t> test_array::offsets(const ops::dims& shape) const {
  std::vector<index_t> places{0};
  for (int axis = 0; axis < shape.size(); ++axis) {
    const int own = axis - (shape.size() - form_.shape.size());
    const index_t step =
        own < 0 || form_.shape[own] == 1 ? 0 : form_.stride(own) * type_.bits() / 8;
    for (const index_t outer : std::exchange(places, {})) {
      for (index_t i = 0; i < shape[axis]; ++i) places.push_back(outer + (i * step));
    }
  }
  return places;
}

values test_array::read(const ops::dims& shape) const {
  values found;
  with_storage(type_, [&]<class Stored>(Stored /*tag*/) {
    for (const index_t place : offsets(shape))
      found.push_back(static_cast<widened<Stored>>(*reinterpret_cast<Stored*>(first() + place)));
  });
  return found;
}

bool test_array::has_only_elements_written() const {
  std::vector<std::byte> rest(bytes().begin(), bytes().end());
  for (const index_t place : offsets(form_.shape))
    std::fill_n(rest.begin() + before_ + place, type_.bits() / 8, testing::poison);
  return buffer_.slack_is_intact() && std::ranges::count(rest, testing::poison) == std::ssize(rest);
}

ops::dims pick_shape(int least_rank, int most_rank, index_t most_elements) {
  std::vector<index_t> extents;
  for (index_t left = pick(least_rank, most_rank); left > 0; --left) {
    const index_t longest = one_in(8) ? most_elements : one_in(2) ? 70 : 4;
    const index_t extent = pick(1, std::min(longest, most_elements));
    extents.insert(one_in(2) ? extents.begin() : extents.end(), extent);
    most_elements /= extent;
  }
  return ops::dims(extents);
}

ops::dims pick_part(const ops::dims& shape, int kept) {
  if (!one_in(2)) return shape;
  ops::dims part;
  for (auto i = static_cast<int>(one_in(2) ? pick(0, shape.size() - kept) : 0); i < shape.size();
       ++i)
    part.push_back(i < shape.size() - kept && one_in(3) ? 1 : shape[i]);
  return part;
}

ops::array_form pick_form(const ops::dims& shape, bool is_input) {
  ops::array_form form = shape;
  if (one_in(2)) {
    std::vector<int> order(static_cast<std::size_t>(shape.size()));
    std::iota(order.rbegin(), order.rend(), 0);
    if (one_in(2)) std::shuffle(order.begin(), order.end(), std::mt19937(testing::pick_seed()));
    form.strides = shape;
    index_t stride = one_in(5) ? pick(2, 3) : 1;
    for (const int axis : order) {
      form.strides[axis] = is_input && one_in(10) ? 0 : one_in(6) ? -stride : stride;
      stride = (stride * shape[axis]) + (one_in(4) ? pick(1, 3) : 0);
    }
  }
  testing::note((is_input ? "input " : "output ") + text_of(shape) + text_of(form.strides));
  return form;
}

testing::guard pick_guard() { return one_in(3) ? testing::guard::start : testing::guard::end; }

test_array pick_array(ops::dtype type, const ops::array_form& form, exact low, exact high,
                      exact unit) {
  testing::note(type.name() + text_of(form.shape));
  std::mt19937_64 bits(testing::pick_seed());
  std::uniform_int_distribution<std::int64_t> steps(std::llround(low / unit),
                                                    std::llround(high / unit));
  return {type, form,
          counted(form.shape.elements(),
                  [&](index_t /*i*/) { return static_cast<exact>(steps(bits)) * unit; }),
          pick_guard()};
}

values counted(index_t count, const std::function<exact(index_t)>& value_at) {
  values all;
  for (index_t i = 0; i < count; ++i) all.push_back(value_at(i));
  return all;
}

ops::dims joined(ops::dims front, const ops::dims& back) {
  for (const index_t each : back) front.push_back(each);
  return front;
}

void require_close(const values& got, const values& wanted, exact absolute, exact relative) {
  require(got.size() == wanted.size(), "as many results as wanted");
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    if (std::isfinite(wanted[i]) &&
        std::abs(got[i] - wanted[i]) <= absolute + (relative * std::abs(wanted[i])))
      continue;
    std::ostringstream text;
    text.precision(20);
    text << "element " << i << " is " << got[i] << ", and not " << wanted[i];
    testing::fail(text.str());
  }
}

exact spacing_of(ops::dtype type) {
  return type == ops::f16{} ? 0x1p-10L : type == ops::bf16{} ? 0x1p-7L : 0x1p-23L;
}

}  // namespace arrays
