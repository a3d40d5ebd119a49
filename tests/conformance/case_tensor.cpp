#include "conformance/case_tensor.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <stdexcept>

#include "support/test_tensor.hpp"

namespace conformance {
namespace {

ops::dtype dtype_named(const std::string& name) {
  static const std::map<std::string, ops::dtype> known{
      {"Float32", ops::f32{}},       {"Float16", ops::f16{}},     {"BFloat16", ops::bf16{}},
      {"Int8", ops::i8{}},           {"Uint8", ops::u8{}},        {"Int16", ops::i16{}},
      {"Int32", ops::i32{}},         {"QuantizedS8", ops::qs8{}}, {"Quantized8Asymm", ops::qa8{}},
      {"QuantizedS32", ops::qs32{}}, {"QuantizedS4", ops::qs4{}}, {"Quantized4Asymm", ops::qa4{}}};
  const auto found = known.find(name);
  if (found == known.end()) throw std::runtime_error("the dtype " + name + " is unknown");
  return found->second;
}

// In format 1.0, ten bytes end with the length of a header, and the elements follow that.
std::string npy_elements(const std::filesystem::path& path, std::size_t bytes) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot open " + path.filename().string());
  const std::string all{std::istreambuf_iterator<char>(file), {}};
  const bool is_npy = all.size() >= 10 && all.starts_with("\x93NUMPY\x01");
  const std::size_t start = !is_npy ? 0
                                    : 10U + static_cast<std::uint8_t>(all[8]) +
                                          (256U * static_cast<std::uint8_t>(all[9]));
  const std::string header = all.substr(0, start);
  if (!is_npy || all.size() != start + bytes ||
      header.find("'fortran_order': False") == std::string::npos ||
      header.find("'>") != std::string::npos) {
    throw std::runtime_error(
        path.filename().string() +
        " is no little-endian, C-order .npy 1.0 file of the stated dtype and shape");
  }
  return all.substr(start);
}

}  // namespace

case_tensor::case_tensor(const json& description)
    : file_(description.value("file", "")),
      type_(dtype_named(description.at("dtype"))),
      codes_{description.value("scale", 0.0F), description.value("zero_point", 0)},
      shape_(description.at("shape").get<std::vector<index_t>>()),
      strides_(shape_.size()) {
  double elements = 1;
  for (const index_t each : shape_)
    elements *= each < 0 ? HUGE_VAL : static_cast<double>(std::max<index_t>(each, 1));
  if (elements > 0x1p32) throw std::runtime_error("a shape is negative, or has over 2^32 elements");
  index_t step = 1;
  for (std::size_t i = shape_.size(); i-- > 0;) {
    strides_[i] = step;
    step *= std::max<index_t>(shape_[i], 1);
    if (type_.bits() == 4) step += step % 2;
  }
  strides_ = description.value("strides", strides_);
  if (strides_.size() != shape_.size())
    throw std::runtime_error("the strides do not match the shape");
  allocate();
}

void case_tensor::pitch_rows(index_t axes, index_t alignment) {
  if (axes >= std::ssize(shape_) || alignment < 1) return;
  const index_t unit = std::max<index_t>(alignment * 8 / type_.bits(), 1);
  auto i = static_cast<std::size_t>(axes - 1);
  strides_[i] = (strides_[i] + unit - 1) / unit * unit;
  for (; i > 0; --i) strides_[i - 1] = strides_[i] * shape_[i];
  is_image_ = true;
  allocate();
}

void case_tensor::allocate() {
  // Negative strides are there to be refused, and get the room of positive ones.
  double span = count() == 0 ? 0 : 1;
  for (std::size_t i = 0; i < shape_.size() && span > 0; ++i) {
    span += static_cast<double>(shape_[i] - 1) * std::abs(static_cast<double>(strides_[i]));
  }
  if (is_image_) span = static_cast<double>(shape_[0] * strides_[0]);
  if (span > 0x1p32) throw std::runtime_error("a tensor spans over 2^32 elements");
  memory_ = testing::guarded_buffer(static_cast<std::size_t>(std::ceil(span * type_.bits() / 8)));
}

index_t case_tensor::extent(index_t axis) const {
  const index_t from_start = axis < 0 ? std::ssize(shape_) + axis : axis;
  if (from_start < 0 || from_start >= std::ssize(shape_))
    throw std::runtime_error(file_ + " has too few axes");
  return shape_[static_cast<std::size_t>(from_start)];
}

index_t case_tensor::count() const {
  index_t product = 1;
  for (const index_t each : shape_) product *= each;
  return product;
}

void case_tensor::for_each_element(const std::function<void(index_t, index_t)>& visit) const {
  const index_t all = count();
  for (index_t i = 0; i < all; ++i) {
    index_t offset = 0;
    index_t rest = i;
    for (std::size_t axis = shape_.size(); axis-- > 0; rest /= shape_[axis]) {
      offset += rest % shape_[axis] * std::abs(strides_[axis]);
    }
    visit(i, offset);
  }
}

void case_tensor::load(const std::filesystem::path& folder) {
  const index_t bytes = std::max(type_.bits() / 8, 1);
  const std::string elements =
      npy_elements(folder / file_, static_cast<std::size_t>(count() * bytes));
  for_each_element([&](index_t i, index_t offset) {
    if (type_.bits() == 4) {
      testing::write_element(memory_.data(), type_, offset, elements[static_cast<std::size_t>(i)]);
    } else {
      std::memcpy(memory_.data() + (offset * bytes), elements.data() + (i * bytes),
                  static_cast<std::size_t>(bytes));
    }
  });
}

ops::any_view case_tensor::view(ops::layout order) const {
  const std::size_t rank = order.block() > 1 ? 5 : 4;
  if (shape_.size() != rank || (rank == 5 && (shape_[4] != order.block() || strides_[4] != 1))) {
    throw std::runtime_error(file_ + " has no shape of the layout " + order.name());
  }
  const auto along = [&](const std::vector<index_t>& all, char axis) {
    return all[order.order().find(axis)];
  };
  return {data(),
          type_,
          order,
          {along(shape_, 'n'), along(shape_, 'c') * order.block(), along(shape_, 'h'),
           along(shape_, 'w')},
          {along(strides_, 'n'), along(strides_, 'c'), along(strides_, 'h'), along(strides_, 'w')},
          space_};
}

bool case_tensor::is_untouched() const {
  return std::ranges::all_of(memory_.bytes(),
                             [](std::byte each) { return each == testing::poison; }) &&
         memory_.slack_is_intact();
}

std::string case_tensor::compare(const case_tensor& expected, double atol, double rtol) const {
  const index_t bytes = type_.bits() / 8;
  const bool same_bits = atol == 0 && rtol == 0 && bytes > 0;
  std::vector<std::byte> gaps(memory_.bytes().begin(), memory_.bytes().end());
  std::ostringstream first;
  first.precision(9);
  index_t misses = 0;
  for_each_element([&](index_t i, index_t offset) {
    const double got = testing::read_element(memory_.data(), type_, offset);
    const double want = testing::read_element(expected.memory_.data(), type_, offset);
    const bool matches = same_bits ? std::memcmp(memory_.data() + (offset * bytes),
                                                 expected.memory_.data() + (offset * bytes),
                                                 static_cast<std::size_t>(bytes)) == 0
                                   : got == want || (std::isnan(got) && std::isnan(want)) ||
                                         (std::isfinite(want) &&
                                          std::abs(got - want) <= atol + (rtol * std::abs(want)));
    if (!matches && misses++ == 0) first << "element " << i << " is " << got << ", not " << want;
    std::fill_n(gaps.begin() + (offset * type_.bits() / 8), std::max<index_t>(bytes, 1),
                testing::poison);
  });
  if (misses > 0)
    return first.str() + "; " + std::to_string(misses) + " of " + std::to_string(count()) +
           " differ";
  const bool gaps_kept = is_image_ || std::ranges::all_of(gaps, [](std::byte each) {
                           return each == testing::poison;
                         });
  return gaps_kept && memory_.slack_is_intact() ? ""
                                                : "bytes beside the output's elements were written";
}

}  // namespace conformance
