// doctest with this project's assertions.
#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <string>
#include <string_view>

#include <ops/message.hpp>

#include "support/engine.hpp"
#include "support/property.hpp"

// One test case per instruction set, each calling `function(engine)`. Those that this processor
// does not run count as skipped.
#define TEST_ON_ENGINE(name, function, which)                                                 \
  TEST_CASE(name " on " #which* doctest::skip(!testing::host_runs(testing::engine::which))) { \
    (function)(testing::engine::which);                                                       \
  }
#define TEST_ON_EACH_ISA(name, function)      \
  TEST_ON_ENGINE(name, function, avx512_vnni) \
  TEST_ON_ENGINE(name, function, avx512)      \
  TEST_ON_ENGINE(name, function, avx2)        \
  TEST_ON_ENGINE(name, function, portable)
#define TEST_ON_EACH_ENGINE(name, function) \
  TEST_ON_ENGINE(name, function, reference) \
  TEST_ON_EACH_ISA(name, function)

namespace testing {

inline void check_property(int cases, const std::function<void()>& property,
                           const std::string& salt = {}) {
  const std::string counterexample = falsify(cases, property, salt);
  CHECK_MESSAGE(counterexample.empty(), counterexample);
}

// For a status or a result.
template <class Outcome>
void require_success(const Outcome& outcome) {
  if (!outcome) fail(ops::message(outcome));
}

inline void check_error(const ops::status& error, ops::errc code, std::string_view words) {
  const std::string text = ops::message(error);
  INFO("message: ", text, "; expected in it: ", std::string(words));
  CHECK(error.code() == code);
  CHECK(text.find(words) != std::string::npos);
}

}  // namespace testing
