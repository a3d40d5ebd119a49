// An error as text, without the standard library's strings, and in the compiler too.
#pragma once

#include <cstddef>
#include <span>

#include <ops/status.hpp>

namespace opkiln {

/// Writes as much of the message as fits, null-terminated, and returns its whole length.
OPKILN_BY_FLAGS [[gnu::cold]] constexpr std::size_t write_message(const status& error,
                                                                  std::span<char> buffer) {
  std::size_t length = 0;
  const auto append = [&](char letter) {
    if (length + 1 < buffer.size()) buffer[length] = letter;
    ++length;
  };
  int used = 0;
  for (const char* next = error.text(); *next != '\0'; ++next) {
    if (next[0] != '{' || next[1] != '}' || used == error.argument_count()) {
      append(*next);
      continue;
    }
    ++next;
    const status::argument value = error.argument_at(used++);
    if (value.name != nullptr) {
      for (const char* letter = value.name; *letter != '\0'; ++letter) append(*letter);
      continue;
    }
    if (value.number < 0) append('-');
    const auto bits = static_cast<std::size_t>(value.number);
    const std::size_t size = value.number < 0 ? 0 - bits : bits;
    std::size_t power = 1;
    while (size / power >= 10) power *= 10;
    for (; power > 0; power /= 10) append(static_cast<char>('0' + (size / power % 10)));
  }
  if (!buffer.empty()) buffer[length < buffer.size() ? length : buffer.size() - 1] = '\0';
  return length;
}

}  // namespace opkiln
