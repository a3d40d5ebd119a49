// doctest's main, with the closing line that `./dev test` adds up.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <iostream>
#include <optional>
#include <string>

#include "support/property.hpp"

namespace {

std::optional<doctest::TestRunStats>& totals() {
  static std::optional<doctest::TestRunStats> kept;
  return kept;
}

// With OPKILN_SUITE, the cases of other suites are neither run nor counted.
std::string chosen_suite() { return testing::setting("OPKILN_SUITE", ""); }
int skipped = 0;

struct totals_listener : doctest::IReporter {
  explicit totals_listener(const doctest::ContextOptions& /*options*/) {}

  void test_run_end(const doctest::TestRunStats& stats) override { totals() = stats; }

  void report_query(const doctest::QueryData& /*data*/) override {}
  void test_run_start() override {}
  void test_case_start(const doctest::TestCaseData& /*data*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*data*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*signature*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*data*/) override {}
  void log_message(const doctest::MessageData& /*data*/) override {}
  void test_case_skipped(const doctest::TestCaseData& data) override {
    if (chosen_suite().empty() || chosen_suite() == data.m_test_suite) ++skipped;
  }
};

REGISTER_LISTENER("totals", 1, totals_listener);

}  // namespace

int main(int argc, char** argv) {
  doctest::Context context(argc, argv);
  if (!chosen_suite().empty()) context.addFilter("test-suite", chosen_suite().c_str());
  const int exit_code = context.run();
  if (const auto& run = totals()) {
    std::cout << run->numTestCasesPassingFilters - run->numTestCasesFailed << " passed, "
              << run->numTestCasesFailed << " failed, " << skipped << " skipped\n";
  }
  return exit_code;
}
