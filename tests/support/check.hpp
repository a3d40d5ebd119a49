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
#ifdef __aarch64__
#define TEST_ON_EACH_ISA(name, function)   \
  TEST_ON_ENGINE(name, function, neon_dot) \
  TEST_ON_ENGINE(name, function, neon)     \
  TEST_ON_ENGINE(name, function, portable)
#else
#define TEST_ON_EACH_ISA(name, function)      \
  TEST_ON_ENGINE(name, function, avx512_vnni) \
  TEST_ON_ENGINE(name, function, avx512)      \
  TEST_ON_ENGINE(name, function, avx_vnni)    \
  TEST_ON_ENGINE(name, function, avx2)        \
  TEST_ON_ENGINE(name, function, portable)
#endif
#define TEST_ON_EACH_ENGINE(name, function) \
  TEST_ON_ENGINE(name, function, reference) \
  TEST_ON_EACH_ISA(name, function)

// The devices' cases exist only in a build that has one. Each engine's are a suite of its name.
#if OPKILN_TEST_ENGINES >> 8
#define TEST_ON_DEVICE(name, function, which)                             \
  TEST_CASE(name " on " #which* doctest::test_suite(#which) *             \
            doctest::skip(!testing::host_runs(testing::engine::which))) { \
    (function)(testing::engine::which);                                   \
  }
#else
#define TEST_ON_DEVICE(name, function, which)
#endif
#define TEST_ON_EACH_DEVICE(name, function)       \
  TEST_ON_DEVICE(name, function, simt32)          \
  TEST_ON_DEVICE(name, function, simt32_reversed) \
  TEST_ON_DEVICE(name, function, simt64)          \
  TEST_ON_DEVICE(name, function, simt64_reversed) \
  TEST_ON_DEVICE(name, function, cuda)            \
  TEST_ON_DEVICE(name, function, hip)
#define TEST_WITH_EACH_LIBRARY(name, function) \
  TEST_ON_DEVICE(name, function, simt_cublas)  \
  TEST_ON_DEVICE(name, function, cuda_cublas)
#define TEST_AGAINST_REFERENCE(name, function) \
  TEST_ON_EACH_ISA(name, function)             \
  TEST_ON_EACH_DEVICE(name, function)
#define TEST_EVERYWHERE(name, function) \
  TEST_ON_EACH_ENGINE(name, function)   \
  TEST_ON_EACH_DEVICE(name, function)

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
