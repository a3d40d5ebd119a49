// Races opkiln against oneDNN and OpenCV. docs/performance.md gives the method.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <regex>
#include <stdexcept>
#include <string>
#include <vector>

#include "race.hpp"
#include "report.hpp"

namespace {

struct options {
  std::string workloads = OPKILN_BENCH_WORKLOADS;
  std::string only;
  std::string json;
  bench::conditions held;
  bool frees_peers = false;
};

std::vector<bench::workload> choose_workloads(const options& chosen) {
  std::regex only;
  try {
    only = chosen.only;
  } catch (const std::regex_error& fault) {
    throw std::runtime_error("--only is no regular expression: " + std::string(fault.what()));
  }
  std::vector<bench::workload> all = bench::read_workloads(chosen.workloads);
  std::erase_if(all, [&](const bench::workload& w) { return !std::regex_search(w.id, only); });
  if (all.empty())
    throw std::runtime_error("no workload for the CPU in " + chosen.workloads + " matches");
  return all;
}

// Through a file beside it, so that an earlier result survives a failure.
void replace_file(const std::string& path, const std::string& text) {
  const std::string partial = path + ".partial";
  std::ofstream file(partial);
  file << text;
  file.close();
  if (!file) throw std::runtime_error("cannot write " + path);
  std::filesystem::rename(partial, path);
}

void run(const options& chosen) {
  const std::vector<bench::workload> workloads = choose_workloads(chosen);
  if (!chosen.json.empty()) {
    const auto folder = std::filesystem::absolute(chosen.json).parent_path();
    if (!is_directory(folder))
      throw std::runtime_error("--json: there is no folder " + folder.string());
  }
  const std::string onednn = set_up_onednn(chosen.held, !chosen.frees_peers);
  const bench::racetrack track(chosen.held);
  std::cout << name_of(chosen.held.isa) << ", " << chosen.held.threads << " thread(s), " << onednn
            << ", " << set_up_opencv(chosen.held) << "; peak "
            << static_cast<int>(track.float_peak() / 500) << " GFLOP/s in f32, "
            << static_cast<int>(track.integer_peak() / 500) << " GOP/s in int8" << '\n'
            << std::flush;

  std::vector<bench::outcome> all;
  for (const bench::workload& each : workloads) {
    all.push_back(track.race(each));
    std::cerr << '[' << all.size() << '/' << workloads.size() << "] " << progress_line(all.back())
              << '\n';
  }
  std::cout << '\n' << family_table(all);
  if (!chosen.json.empty()) replace_file(chosen.json, as_json(all, chosen.held));
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): only if printing the error fails
int main(int argc, char** argv) try {
  options chosen;
  std::map<std::string, testing::engine> sets;
  for (const testing::engine each : testing::host_engines) {
    if (each == testing::engine::reference || !host_runs(each)) continue;
    if (sets.empty()) chosen.held.isa = each;
    sets[name_of(each)] = each;
  }
  std::string isa = name_of(chosen.held.isa);
  CLI::App app("Races opkiln against oneDNN and OpenCV.", "./dev bench");
  app.add_option("--workloads", chosen.workloads, "A CSV list of workloads")
      ->check(CLI::ExistingFile);
  app.add_option("--only", chosen.only, "Only ids in which this regular expression is found");
  app.add_option("--threads", chosen.held.threads, "Threads for each side")
      ->check(CLI::Range(1, 1024));
  app.add_option("--json", chosen.json, "Also write every time to this file");
  app.add_option("--isa", isa, "Hold opkiln and oneDNN to this instruction set")
      ->check(CLI::IsMember(sets));
  app.add_flag("--free-peers", chosen.frees_peers,
               "Let oneDNN use sets that opkiln lacks, such as AMX");
  CLI11_PARSE(app, argc, argv);
  chosen.held.isa = sets.at(isa);
  run(chosen);
  return 0;
} catch (const std::exception& fault) {
  std::cerr << "bench: " << fault.what() << '\n';
  return 1;
}
