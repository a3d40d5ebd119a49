// Errors as values. <ops/message.hpp> turns one into text.
#pragma once

#include <ops/version.h>

#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include <ops/detail/base/flags.hpp>
#include <ops/shape.hpp>

namespace opkiln {

/// The kind of an error. The numbers are stable.
enum class errc : std::uint8_t {
  ok = 0,
  invalid_problem = 1,      ///< The problem cannot be planned.
  invalid_tensor = 2,       ///< A view or filter is not what the plan needs.
  overflow = 3,             ///< A size does not fit in `index_t`, or is past a stated limit.
  overlap = 4,              ///< An output shares memory with another argument.
  short_buffer = 5,         ///< The workspace, or the storage for packed weights, is too small.
  wrong_weights = 6,        ///< The weights were packed by a plan that differs.
  option_mismatch = 7,      ///< The problem contradicts an option fixed in the kernel's type.
  missing_kernel = 8,       ///< The kernel set has no such kernel.
  unsupported_cpu = 9,      ///< This processor runs none of the compiled instruction sets.
  out_of_memory = 10,       ///< A one-call form could not allocate its scratch.
  invalid_context = 11,     ///< The executor cannot be used.
  no_device = 12,           ///< There is no GPU, no driver for it, or no code for it.
  device_failure = 13,      ///< The GPU's runtime or cuBLAS gave an error.
  index_out_of_range = 14,  ///< An index that was given as data is outside its table.
};

namespace detail {

OPKILN_BY_FLAGS constexpr const char* words_of(errc code) {
  switch (code) {
    case errc::ok:
      return "success";
    case errc::invalid_tensor:
      return "an array is null or misaligned";
    case errc::overlap:
      return "an output overlaps another array";
    case errc::short_buffer:
      return "the workspace or the storage is too small";
    case errc::wrong_weights:
      return "the weights were packed for another plan";
    case errc::unsupported_cpu:
      return "this processor runs none of the instruction sets";
    case errc::invalid_context:
      return "the executor has no workers";
    case errc::index_out_of_range:
      return "an index is outside its table";
    default:
      return "failure";
  }
}

struct OPKILN_BY_FLAGS error_writer;
template <class Operator>
struct kernel_entry;
}  // namespace detail

/// Success, or an error: a code, a static text and the values that go where the text has `{}`.
class [[nodiscard]] status {
 public:
  /// A number, or a name with static lifetime.
  struct argument {
    const char* name = nullptr;  ///< Null for a number.
    index_t number = 0;

    OPKILN_BY_FLAGS constexpr argument() = default;
    OPKILN_BY_FLAGS constexpr argument(const char* static_name) : name(static_name) {}
    template <std::integral Integer>
    OPKILN_BY_FLAGS constexpr argument(Integer value) : number(static_cast<index_t>(value)) {}
  };
  static constexpr int max_arguments = 6;

  OPKILN_BY_FLAGS constexpr status() = default;

  /// An error that has only the few words of its code.
  OPKILN_BY_FLAGS constexpr explicit status(errc code) : code_(code) {}

  // Out of line and cold, so that each check costs its caller a few bytes.
  OPKILN_BY_FLAGS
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
  OPKILN_BY_FLAGS constexpr explicit operator bool() const { return code_ == errc::ok; }
  [[nodiscard]] constexpr errc code() const { return code_; }
  /// The message, with `{}` in place of each argument.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr const char* text() const {
    return text_ != nullptr ? text_ : detail::words_of(code_);
  }
  [[nodiscard]] constexpr int argument_count() const { return count_; }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr argument argument_at(int i) const {
    const value& each = values_[static_cast<unsigned>(i)];
    return ((names_ >> i) & 1) != 0 ? argument(each.name) : argument(each.number);
  }

 private:
  friend struct detail::error_writer;

  union value {
    index_t number;
    const char* name;
  };

  const char* text_ = nullptr;
  std::array<value, max_arguments> values_{};
  errc code_ = errc::ok;
  std::uint8_t count_ = 0;
  std::uint8_t names_ = 0;  // Bit i: argument i is a name.
};

namespace detail {

struct error_writer {
  static constexpr status::value stored(const char* name) { return {.name = name}; }
  static constexpr status::value stored(std::integral auto number) {
    return {.number = static_cast<index_t>(number)};
  }

  // One copy for each count of values. `form` has the code, and above it which values are names.
  template <class... Values>
  [[gnu::cold, gnu::noinline]] static constexpr void write(status& error, const char* text,
                                                           unsigned form, Values... values) {
    static_assert(sizeof...(Values) <= status::max_arguments);
    [[maybe_unused]] status::value* next = error.values_.data();
    ((*next++ = values), ...);
    error.text_ = text;
    error.code_ = static_cast<errc>(form % 32);
    error.count_ = sizeof...(Values);
    error.names_ = static_cast<std::uint8_t>(form / 32);
  }
};

// Makes `error` an error and gives false. Checks take a `status&` and chain with &&, which takes
// less code than returning one from each.
template <class... Values>
[[gnu::always_inline]] constexpr bool refuse(status& error, errc code, const char* text,
                                             Values... values) {
  auto form = static_cast<unsigned>(code);
  [[maybe_unused]] unsigned bit = 16;
  ((form |= (bit *= 2) * (std::is_pointer_v<Values> ? 1 : 0)), ...);
  error_writer::write(error, text, form, error_writer::stored(values)...);
  return false;
}

template <class Function>
[[gnu::always_inline]] inline Function* hidden(Function* function) {
  asm("" : "+r"(function));
  return function;
}
// Hides that a function is cold. It is then compiled for size, and its callers still for speed.
template <class Function>
[[gnu::always_inline]] constexpr Function* cold_call(Function* function) {
  return std::is_constant_evaluated() ? function : hidden(function);
}

}  // namespace detail

/// A value, or the error that prevented it. After an error the value is empty: using it is safe
/// and fails with another error.
template <class Value>
class [[nodiscard]] result {
 public:
  OPKILN_BY_FLAGS constexpr result(const Value& value) : value_(value) {}
  OPKILN_BY_FLAGS constexpr result(const status& error) : error_(error) {}

  /// True when there is a value.
  OPKILN_BY_FLAGS constexpr explicit operator bool() const { return static_cast<bool>(error_); }
  [[nodiscard]] constexpr const status& error() const { return error_; }
  constexpr const Value& operator*() const { return value_; }
  constexpr const Value* operator->() const { return &value_; }

 private:
  template <class Operator>
  friend struct detail::kernel_entry;

  OPKILN_BY_FLAGS constexpr result() = default;

  Value value_{};
  status error_{};
};

}  // namespace opkiln
