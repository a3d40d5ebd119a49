// Property tests. RapidCheck generates and shrinks; it stays behind these few functions because
// its headers are slow to compile.
//
//   OPKILN_SEED=N    another seed than the default
//   OPKILN_EFFORT=X  multiplies the number of cases, such as 0.1 under an emulator or 20 overnight
#pragma once

#include <cstdint>
#include <functional>
#include <iterator>
#include <string>

#include <ops/shape.hpp>

namespace testing {

using opkiln::index_t;

// Runs `property` on `cases` generated inputs. Gives "" if it holds, else the seed and the smallest
// failing case. A property fails by throwing, as `require` does. Another `salt` gives other cases.
std::string falsify(int cases, const std::function<void()>& property, const std::string& salt);

// An environment variable's value.
std::string setting(const char* name, const char* otherwise);

// These work inside a property.
index_t pick(index_t lowest, index_t highest);  // Inclusive. Shrinks towards `lowest`.
bool one_in(int odds);                          // Shrinks to false.
std::uint32_t pick_seed();                      // For bulk data, which is not shrunk.
void note(const std::string& text);             // Shown if this case is the counterexample.

template <class Range>
auto pick_from(const Range& choices) {
  return *(std::begin(choices) + pick(0, std::ssize(choices) - 1));
}

// These also work outside one: doctest reports the exception.
[[noreturn]] void fail(const std::string& reason);
inline void require(bool holds, const char* expectation) {
  if (!holds) fail(expectation);
}

}  // namespace testing
