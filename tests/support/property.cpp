#include "support/property.hpp"

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <sstream>
#include <stdexcept>
#include <string>

namespace testing {
namespace {

std::string& notes() {
  static std::string of_this_case;
  return of_this_case;
}

}  // namespace

std::string setting(const char* name, const char* otherwise) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return value != nullptr ? value : otherwise;
}

std::string falsify(int cases, const std::function<void()>& property, const std::string& salt) {
  rc::detail::TestParams parameters;
  const std::string seed = setting("OPKILN_SEED", "1");
  parameters.seed = std::hash<std::string>{}(seed + salt);
  parameters.maxSuccess =
      std::max(1, static_cast<int>(cases * std::stod(setting("OPKILN_EFFORT", "1"))));
  rc::detail::TestListenerAdapter silent;
  const auto outcome = rc::detail::checkTestable(
      [&] {
        notes().clear();
        property();
      },
      rc::detail::TestMetadata{}, parameters, silent);
  notes().clear();
  if (outcome.is<rc::detail::SuccessResult>()) return {};

  std::ostringstream report;
  report << "with OPKILN_SEED=" << seed << ": ";
  if (outcome.is<rc::detail::FailureResult>()) {
    // The numbers picked mean little without their names; the notes have those.
    report << outcome.get<rc::detail::FailureResult>().description;
  } else {
    rc::detail::printResultMessage(outcome, report);
  }
  return report.str();
}

index_t pick(index_t lowest, index_t highest) {
  // At full size from the first case on, so that a short run covers the whole range too.
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(lowest, highest + 1));
}

bool one_in(int odds) { return pick(1, odds) == odds; }

std::uint32_t pick_seed() {
  return *rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint32_t>()));
}

void note(const std::string& text) { notes() += "\n  " + text; }

void fail(const std::string& reason) { throw std::runtime_error(reason + notes()); }

}  // namespace testing
