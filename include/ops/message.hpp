// An error as text. Apart from <ops/status.hpp>, so that firmware need not pay for it.
#pragma once

#include <array>
#include <charconv>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include <ops/status.hpp>

namespace opkiln {

/// Writes as much of the message as fits, null-terminated, and returns its whole length.
OPKILN_BY_FLAGS inline std::size_t write_message(const status& error, std::span<char> buffer) {
  std::size_t length = 0;
  const auto append = [&](std::string_view piece) {
    for (const char letter : piece) {
      if (length + 1 < buffer.size()) buffer[length] = letter;
      ++length;
    }
  };
  std::string_view rest = error.text();
  for (int i = 0; i < error.argument_count(); ++i) {
    const std::size_t hole = rest.find("{}");
    if (hole == std::string_view::npos) break;
    append({rest.begin(), rest.begin() + hole});
    rest.remove_prefix(hole + 2);
    if (const status::argument value = error.argument_at(i); value.name != nullptr) {
      append(value.name);
    } else {
      std::array<char, 24> digits{};
      char* const first = digits.data();
      append({first, std::to_chars(first, first + digits.size(), value.number).ptr});
    }
  }
  append(rest);
  if (!buffer.empty()) buffer[length < buffer.size() ? length : buffer.size() - 1] = '\0';
  return length;
}

/// The message of an error, or "success".
OPKILN_BY_FLAGS inline std::string message(const status& error) {
  std::string text(write_message(error, {}), ' ');
  write_message(error, {text.data(), text.size() + 1});
  return text;
}

/// The same of a result's error.
template <class Value>
OPKILN_BY_FLAGS std::string message(const result<Value>& outcome) {
  return message(outcome.error());
}

}  // namespace opkiln
