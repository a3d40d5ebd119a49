// An error as text. Apart from <ops/status.hpp>, so that firmware need not pay for it.
#pragma once

#include <string>

#include <ops/detail/core/format.hpp>
#include <ops/status.hpp>

namespace opkiln {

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
