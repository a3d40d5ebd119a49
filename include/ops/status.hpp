// Errors as values. <ops/message.hpp> turns one into text.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>

#include <ops/shape.hpp>

namespace opkiln {

/// The kind of an error. The numbers are stable.
enum class errc : std::uint8_t {
  ok = 0,
  invalid_problem = 1,   ///< The problem cannot be planned.
  invalid_tensor = 2,    ///< A view or filter is not what the plan needs.
  overflow = 3,          ///< A size does not fit in `index_t`, or is past a stated limit.
  overlap = 4,           ///< An output shares memory with another argument.
  short_buffer = 5,      ///< The workspace, or the storage for packed weights, is too small.
  wrong_weights = 6,     ///< The weights were packed by a plan that differs.
  option_mismatch = 7,   ///< The problem contradicts an option fixed in the kernel's type.
  missing_kernel = 8,    ///< The kernel set has no such kernel.
  unsupported_cpu = 9,   ///< This processor runs none of the compiled instruction sets.
  out_of_memory = 10,    ///< A one-call form could not allocate its scratch.
  invalid_context = 11,  ///< The executor cannot be used.
  no_device = 12,        ///< There is no GPU, or no driver for it.
  device_failure = 13,   ///< The GPU's runtime or cuBLAS gave an error.
};

/// Success, or an error: a code, a static text and the values that go where the text has `{}`.
class [[nodiscard]] status {
 public:
  /// A number, or a name with static lifetime.
  struct argument {
    const char* name = nullptr;  ///< Null for a number.
    index_t number = 0;

    constexpr argument() = default;
    constexpr argument(const char* static_name) : name(static_name) {}
    template <std::integral Integer>
    constexpr argument(Integer value) : number(static_cast<index_t>(value)) {}
  };
  static constexpr int max_arguments = 6;

  constexpr status() = default;

  // Out of line and cold, so that each check costs its caller a few bytes.
  [[gnu::cold, gnu::noinline]] status(errc code, const char* text,
                                      std::initializer_list<argument> arguments = {})
      : text_(text), code_(code) {
    for (const argument& each : arguments) {
      if (count_ == max_arguments) break;
      if (each.name != nullptr) {
        values_[count_].name = each.name;
        names_ |= 1U << count_;
      } else {
        values_[count_].number = each.number;
      }
      ++count_;
    }
  }

  /// True on success.
  constexpr explicit operator bool() const { return code_ == errc::ok; }
  [[nodiscard]] constexpr errc code() const { return code_; }
  /// The message, with `{}` in place of each argument.
  [[nodiscard]] constexpr const char* text() const { return text_; }
  [[nodiscard]] constexpr int argument_count() const { return count_; }
  [[nodiscard]] constexpr argument argument_at(int i) const {
    const value& each = values_[static_cast<unsigned>(i)];
    return ((names_ >> i) & 1) != 0 ? argument(each.name) : argument(each.number);
  }

 private:
  union value {
    index_t number;
    const char* name;
  };

  const char* text_ = "success";
  std::array<value, max_arguments> values_{};
  errc code_ = errc::ok;
  std::uint8_t count_ = 0;
  std::uint8_t names_ = 0;  // Bit i: argument i is a name.
};

/// A value, or the error that prevented it. After an error the value is empty: using it is safe
/// and fails with another error.
template <class Value>
class [[nodiscard]] result {
 public:
  constexpr result(const Value& value) : value_(value) {}
  constexpr result(const status& error) : error_(error) {}

  /// True when there is a value.
  constexpr explicit operator bool() const { return static_cast<bool>(error_); }
  [[nodiscard]] constexpr const status& error() const { return error_; }
  constexpr const Value& operator*() const { return value_; }
  constexpr const Value* operator->() const { return &value_; }

 private:
  Value value_{};
  status error_{};
};

}  // namespace opkiln
