#include "support/test_tensor.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <sstream>
#include <string>
#include <vector>

namespace testing {
namespace {

namespace ops = opkiln;

// Calls `use(element)` with a typed reference. Not for 4-bit types.
template <class Use>
auto with_element(void* array, ops::dtype type, index_t index, const Use& use) {
  if (type == ops::f32{}) return use(static_cast<float*>(array)[index]);
  if (type == ops::f16{}) return use(static_cast<ops::float16*>(array)[index]);
  if (type == ops::bf16{}) return use(static_cast<ops::bfloat16*>(array)[index]);
  if (type.bits() == 32) return use(static_cast<std::int32_t*>(array)[index]);
  if (type.bits() == 16) return use(static_cast<std::int16_t*>(array)[index]);
  if (type.lowest() < 0) return use(static_cast<std::int8_t*>(array)[index]);
  return use(static_cast<std::uint8_t*>(array)[index]);
}

ops::strides strides_with_gaps(ops::dtype type, ops::layout order, const ops::shape& size,
                               const ops::strides& gaps) {
  ops::strides steps;
  index_t span = order.block();
  const auto place = [&](index_t& step, index_t gap, index_t extent) {
    // Two 4-bit elements share a byte, and a gap must not split one.
    if (type.bits() == 4) gap = span == 1 ? 0 : 2 * gap;
    step = span + gap;
    span = step * std::max<index_t>(extent, 1);
    if (type.bits() == 4) span += span % 2;
  };
  for (auto axis = order.order().rbegin(); axis != order.order().rend(); ++axis) {
    if (*axis == 'n') place(steps.batch, gaps.batch, size.n);
    if (*axis == 'h') place(steps.row, gaps.row, size.h);
    if (*axis == 'w') place(steps.pixel, gaps.pixel, size.w);
    if (*axis == 'c') {
      place(steps.plane, order.is_channels_last() ? 0 : gaps.plane,
            (size.c + order.block() - 1) / order.block());
    }
  }
  return steps;
}

}  // namespace

double read_element(const void* array, ops::dtype type, index_t index) {
  if (type.bits() == 4) {
    const int nibble =
        (static_cast<const std::uint8_t*>(array)[index / 2] >> (index % 2 * 4)) & 0xF;
    return nibble > type.highest() ? nibble - 16 : nibble;
  }
  return with_element(const_cast<void*>(array), type, index,
                      []<class Element>(Element& element) -> double {
                        if constexpr (std::is_class_v<Element>) {
                          return static_cast<float>(element);
                        } else {
                          return element;
                        }
                      });
}

void write_element(void* array, ops::dtype type, index_t index, double value) {
  if (type.bits() == 4) {
    std::uint8_t& pair = static_cast<std::uint8_t*>(array)[index / 2];
    const index_t shift = index % 2 * 4;
    pair = static_cast<std::uint8_t>((pair & ~(0xF << shift)) |
                                     ((static_cast<int>(value) & 0xF) << shift));
    return;
  }
  with_element(array, type, index, [&]<class Element>(Element& element) {
    if constexpr (std::is_class_v<Element>) {
      element = Element(static_cast<float>(value));
    } else {
      element = static_cast<Element>(value);
    }
  });
}

void for_each_index(const ops::shape& size, const std::function<void(const ops::shape&)>& visit) {
  for (ops::shape at; at.n < size.n; ++at.n) {
    for (at.c = 0; at.c < size.c; ++at.c) {
      for (at.h = 0; at.h < size.h; ++at.h) {
        for (at.w = 0; at.w < size.w; ++at.w) visit(at);
      }
    }
  }
}

std::string to_string(const ops::shape& size) {
  std::ostringstream text;
  text << '{' << size.n << ", " << size.c << ", " << size.h << ", " << size.w << '}';
  return text.str();
}

placement pick_placement() {
  placement where;
  where.side = static_cast<guard>(pick(0, 2));
  if (where.side == guard::neither) where.shift = pick(1, 17);
  if (one_in(3)) {
    const auto gap = [](int odds) { return one_in(odds) ? pick(1, 9) : 0; };
    where.gaps = {gap(2), gap(2), gap(2), gap(4)};
  }
  return where;
}

test_tensor::test_tensor(ops::dtype type, ops::layout order, const ops::shape& size,
                         const placement& where)
    : test_tensor(type, order, size, strides_with_gaps(type, order, size, where.gaps), where) {}

test_tensor::test_tensor(ops::dtype type, ops::layout order, const ops::shape& size,
                         const ops::strides& steps, const placement& where)
    : view_(nullptr, type, order, size, steps) {
  const ops::shape all = padded_shape();
  const index_t elements =
      size.n == 0 ? 0 : offset_in(view_, {all.n - 1, all.c - 1, all.h - 1, all.w - 1}) + 1;
  const auto bytes = [&](index_t count) {
    return static_cast<std::size_t>(((count * type.bits()) + 7) / 8);
  };
  memory_ = guarded_buffer(bytes(elements), where.side, bytes(where.shift));
  view_.data = memory_.data();
}

ops::shape test_tensor::padded_shape() const {
  const index_t block = view_.layout.block();
  return {shape().n, (shape().c + block - 1) / block * block, shape().h, shape().w};
}

index_t offset_in(const ops::any_view& view, const ops::shape& at) {
  const index_t block = view.layout.block();
  const ops::strides& step = view.strides;
  return (at.n * step.batch) + (at.c / block * step.plane) + (at.h * step.row) +
         (at.w * step.pixel) + (at.c % block);
}

double test_tensor::get(const ops::shape& at) const {
  return read_element(view_.data, view_.dtype, offset_in(view_, at));
}

void test_tensor::set(const ops::shape& at, double value) const {
  write_element(view_.data, view_.dtype, offset_in(view_, at), value);
}

void test_tensor::fill(const std::function<double(const ops::shape&)>& value) const {
  for_each_index(shape(), [&](const ops::shape& at) { set(at, value(at)); });
}

void test_tensor::randomize(std::uint32_t seed) const {
  std::minstd_rand random(seed);
  const ops::dtype type = view_.dtype;
  std::uniform_real_distribution<float> real(-1, 1);
  std::uniform_int_distribution<std::int32_t> code(type.lowest(), type.highest());
  fill([&](const ops::shape&) -> double {
    if (type.is_float()) return real(random);
    const auto extreme = random() % 16;
    return extreme == 0 ? type.lowest() : extreme == 1 ? type.highest() : code(random);
  });
}

bool test_tensor::is_untouched() const {
  const auto bytes = memory_.bytes();
  return std::ranges::all_of(bytes, [](std::byte each) { return each == poison; }) &&
         memory_.slack_is_intact();
}

bool test_tensor::gaps_are_untouched() const {
  std::vector<std::byte> rest(memory_.bytes().begin(), memory_.bytes().end());
  const int bits = view_.dtype.bits();
  for_each_index(padded_shape(), [&](const ops::shape& at) {
    std::fill_n(rest.begin() + (offset_in(view_, at) * bits / 8), (bits + 7) / 8, poison);
  });
  return std::ranges::all_of(rest, [](std::byte each) { return each == poison; }) &&
         memory_.slack_is_intact();
}

std::string test_tensor::describe() const {
  const ops::strides& step = view_.strides;
  return std::string(view_.dtype.name()) + ' ' + view_.layout.name() + ' ' + to_string(shape()) +
         " strides " + to_string({step.batch, step.plane, step.row, step.pixel});
}

void require_close(const test_tensor& got, const test_tensor& expected, const tolerance& allowed) {
  require(got.padded_shape() == expected.padded_shape(), "the shapes are equal");
  for_each_index(got.padded_shape(), [&](const ops::shape& at) {
    const double have = got.get(at);
    const double want = expected.get(at);
    if (have == want || (std::isnan(have) && std::isnan(want))) return;
    const bool is_padding = at.c >= got.shape().c;
    const double bound = allowed.absolute + (allowed.relative * std::abs(want));
    if (!is_padding && std::isfinite(want) && std::abs(have - want) <= bound) return;
    std::ostringstream text;
    text.precision(10);
    text << "at " << to_string(at) << ": got " << have << ", expected " << want;
    fail(text.str());
  });
}

}  // namespace testing
