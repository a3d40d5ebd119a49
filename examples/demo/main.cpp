// Runs all five operators on a picture, and checks each against the reference backend.
#include <CLI/CLI.hpp>
#include <cmath>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>
#include <utility>

#include "picture.hpp"
#include "pipeline.hpp"

namespace {

using fast_pipeline = demo::pipeline<ops::cpu>;

class checked_run {
 public:
  // Both backends get the same input, so that each difference is one stage's own.
  template <class Stage>
  auto operator()(const char* name, const Stage& stage) {
    auto got = stage(fast_);
    const auto expected = stage(reference_);
    double difference = 0;
    for (std::size_t i = 0; i < got.elements.size(); ++i) {
      const double each = std::abs(static_cast<double>(got.elements[i]) - expected.elements[i]);
      if (std::isnan(each) || each > difference) difference = each;
    }
    std::cout << "  " << std::left << std::setw(34) << name << std::setw(13)
              << fast_.instruction_set << std::right << std::fixed << std::setprecision(3)
              << std::setw(9) << fast_.time.count() << std::setw(15) << reference_.time.count()
              << std::scientific << std::setprecision(1) << std::setw(12) << difference << '\n'
              << std::flush;
    // No sum here has more than 49 terms or passes 10.
    constexpr double rounding = 49 * 10 * 0x1p-24;
    if (std::isnan(difference) || difference > rounding) {
      throw std::runtime_error(std::string(name) +
                               " differs from the reference by more than rounding");
    }
    return got;
  }

 private:
  fast_pipeline fast_;
  demo::pipeline<ops::reference> reference_;
};

demo::picture filter(demo::picture given) {
  std::cout
      << "  stage                             instructions        ms   reference ms  difference\n";
  checked_run run;
  demo::bytes pixels{given.size, std::move(given.pixels)};
  pixels = run("rotate: a quarter turn", [&](auto& on) { return on.turn(pixels); });
  demo::reals reals =
      run("relayout: u8 NHWC to f32 NCHW44", [&](auto& on) { return on.to_reals(pixels); });
  reals = run("depthwise: find edges", [&](auto& on) { return on.find_edges(reals); });
  reals = run("conv1x1: ink them, warm colours", [&](auto& on) { return on.mix(reals); });
  reals = run("local: blur towards the corners", [&](auto& on) { return on.blur(reals); });
  pixels = run("relayout: back to u8 NHWC", [&](auto& on) { return on.to_bytes(reals); });
  return {pixels.size, std::move(pixels.elements)};
}

void list_kernels() {
  std::cout << "\nKernels compiled in, each also on the reference backend:\n";
  for (const auto& [name, key] : fast_pipeline::kernels::contents()) {
    std::cout << "  " << std::left << std::setw(11) << name << key.types.src.name() << ' '
              << key.layout.src.name() << " -> " << key.types.dst.name() << ' '
              << key.layout.dst.name() << " on " << key.backend.name() << '\n';
  }
}

void check_output_path(const std::string& input, const std::string& output) {
  namespace fs = std::filesystem;
  if (CLI::detail::to_lower(fs::path(output).extension().string()) != ".png") {
    throw std::runtime_error("the output is a PNG, so " + output + " should end in .png");
  }
  if (const fs::path folder = fs::absolute(output).parent_path(); !is_directory(folder)) {
    throw std::runtime_error("cannot write " + output + ": there is no folder " + folder.string());
  }
  if (std::error_code absent; fs::equivalent(input, output, absent)) {
    throw std::runtime_error("the output would replace the input " + input + "; name another");
  }
}

}  // namespace

int main(int argc, char** argv) try {
  std::string input;
  std::string output = "demo.png";
  CLI::App app("Runs all five operators on a picture.", "./dev demo");
  const CLI::Option* const given =
      app.add_option("IMAGE", input, "A PNG or JPEG. Without one, a test chart");
  app.add_option("OUT.png", output, "Where to write the result")->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  check_output_path(input, output);
  demo::picture picture = *given ? demo::read_picture(input) : demo::test_chart();
  std::cout << (*given ? input : "A test chart") << ", " << picture.size.w << 'x' << picture.size.h
            << "\n\n";
  demo::write_png(filter(std::move(picture)), output);
  list_kernels();
  std::cout << "\nEvery stage agrees with the reference. Wrote " << output << '\n';
  return 0;
} catch (const std::exception& fault) {
  std::cerr << "demo: " << fault.what() << '\n';
  return 1;
}
