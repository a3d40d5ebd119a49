// A few values, one per channel, held inside a problem so that its plan points to nothing.
#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <span>

#include <ops/detail/base/flags.hpp>
#include <ops/shape.hpp>

namespace opkiln {

/// Left out, one value, or a list. A plan refuses a list of more than `capacity`.
template <class Value>
class channel_values {
 public:
  static constexpr index_t capacity = 16;

  OPKILN_BY_FLAGS constexpr channel_values() = default;
  OPKILN_BY_FLAGS constexpr channel_values(Value only) : values_{only}, size_(1) {}
  OPKILN_BY_FLAGS constexpr channel_values(std::initializer_list<Value> each)
      : channel_values(std::span<const Value>(each.begin(), each.size())) {}
  OPKILN_BY_FLAGS constexpr channel_values(std::span<const Value> each) : size_(std::ssize(each)) {
    for (std::size_t i = 0; i < each.size() && i < values_.size(); ++i) values_[i] = each[i];
  }

  /// How many were given, also if that is too many.
  [[nodiscard]] constexpr index_t size() const { return size_; }
  /// A channel's value, or `otherwise` if there are none. A single value serves every channel.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr Value at_or(index_t channel, Value otherwise) const {
    return size_ == 0 ? otherwise : values_[size_ == 1 ? 0 : static_cast<std::size_t>(channel)];
  }

 private:
  std::array<Value, capacity> values_{};
  index_t size_ = 0;
};

}  // namespace opkiln
