// Runs a folder of conformance cases. docs/testing.md gives their format.
#include <CLI/CLI.hpp>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include <ops/message.hpp>

#include "conformance/open_case.hpp"

namespace {

namespace fs = std::filesystem;
using conformance::case_tensor;
using conformance::json;

ops::status run(const conformance::open_case& given, const testing::subject& on) {
  static const std::set<std::string> convolutions{"local_forward",
                                                  "group_local_forward",
                                                  "local_backward_data",
                                                  "local_backward_filter",
                                                  "chanwise_forward",
                                                  "chanwise_backward_data",
                                                  "chanwise_backward_filter",
                                                  "chanwise_conv_bias",
                                                  "conv1x1",
                                                  "matmul"};
  if (given.op == "rotate") return run_rotate(given, on);
  if (given.op == "relayout_format") return run_relayout(given, on);
  if (!convolutions.contains(given.op))
    throw std::runtime_error("the op " + given.op + " is unknown");
  return run_convolution(given, on);
}

// "" if the case passes.
std::string fault_of(const fs::path& folder, const testing::subject& on) try {
  const json text = json::parse(std::ifstream(folder / "case.json"));
  const json params = text.value("params", json::object());
  const auto tensor = [&](const json& description, bool is_input) {
    case_tensor made(description);
    if (text.at("op") == "relayout_format") {
      const auto axes = conformance::image_row_axes(params, is_input);
      if (axes > 0) made.pitch_rows(axes, params.value("image_pitch_alignment", 1));
    }
    return made;
  };
  conformance::open_case given{
      text.at("op"), params, {}, tensor(text.at("output"), false), on.make_stage()};
  for (const auto& input : text.at("inputs").items()) {
    given.inputs.emplace(input.key(), tensor(input.value(), true)).first->second.load(folder);
  }
  for (auto& [name, input] : given.inputs) input.place_on(*given.stage);
  given.output.place_on(*given.stage);
  const ops::status verdict = given.stage->finished(run(given, on));
  if (text.value("refused", false)) {
    if (verdict) return "it ran, but should be refused";
    return given.output.is_untouched() ? "" : "it was refused, but the output was written";
  }
  if (!verdict) return ops::message(verdict);
  case_tensor expected = tensor(text.at("output"), false);
  expected.load(folder);
  return given.output.compare(expected, text.at("compare").at("atol"),
                              text.at("compare").at("rtol"));
} catch (const std::exception& fault) {
  return std::string("the case cannot be run: ") + fault.what();
}

// A folder with arrays but no case.json is a case too, and fails.
std::set<fs::path> cases_in(const fs::path& folder) {
  std::set<fs::path> all;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink)) {
    const fs::path& file = entry.path();
    if (file.filename() == "case.json" || file.extension() == ".npy")
      all.insert(file.parent_path());
  }
  if (all.empty()) throw std::runtime_error("there is no case.json under " + folder.string());
  return all;
}

bool belongs_to(const std::string& backend, testing::engine each) {
  const std::string name = name_of(each);
  if (backend == "simt" || backend == "cuda") return name.starts_with(backend);
  if (backend != "cpu") return backend == name;
  // On Arm, `cpu` leaves out the portable kernels.
  const bool is_spare = each == testing::engine::portable && processor_has(testing::engine::neon);
  return processor_has(each) && !is_spare;
}

std::vector<testing::subject> subjects_named(const std::string& backend) {
  std::vector<testing::subject> chosen;
  for (std::size_t i = 0; i < testing::engine_names.size(); ++i) {
    const auto each = static_cast<testing::engine>(i);
    if (!belongs_to(backend, each)) continue;
    if (!host_runs(each)) {
      throw std::runtime_error(std::string(name_of(each)) +
                               " is not in this build, or this machine does not run it; "
                               "--backend can name another alone");
    }
    chosen.push_back(subject_of(each));
  }
  return chosen;
}

}  // namespace

int main(int argc, char** argv) try {
  std::string folder;
  std::string backend = "cpu";
  std::vector<std::string> backends{"cpu", "simt"};
  backends.insert(backends.end(), testing::engine_names.begin(), testing::engine_names.end());
  CLI::App app("Runs a folder of conformance cases.", "./dev conformance");
  app.add_option("DIR", folder, "The cases, one folder each")
      ->required()
      ->check(CLI::ExistingDirectory);
  app.add_option("--backend", backend,
                 "cpu: the reference and every instruction set that this machine runs; simt: the "
                 "GPU kernels on the CPU")
      ->check(CLI::IsMember(backends));
  CLI11_PARSE(app, argc, argv);

  const std::set<fs::path> cases = cases_in(folder);
  const std::vector<testing::subject> subjects = subjects_named(backend);
  std::cout << "A case passes if it does on:";
  for (const testing::subject& each : subjects) std::cout << ' ' << each.name;
  std::cout << '\n' << std::flush;
  std::size_t failed = 0;
  for (const fs::path& each : cases) {
    bool passes = true;
    for (const testing::subject& on : subjects) {
      const std::string fault = fault_of(each, on);
      if (!fault.empty())
        std::cout << "FAILED " << each.filename().string() << " on " << on.name << ": " << fault
                  << '\n'
                  << std::flush;
      passes = passes && fault.empty();
    }
    failed += passes ? 0 : 1;
  }
  std::cout << cases.size() - failed << " passed, " << failed << " failed, 0 skipped\n";
  return failed == 0 ? 0 : 1;
} catch (const std::exception& fault) {
  std::cerr << "conformance: " << fault.what() << '\n';
  return 2;
}
