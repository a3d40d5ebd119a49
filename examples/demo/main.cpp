// Runs all five operators on a picture, and checks each against the reference backend.
#include <CLI/CLI.hpp>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>
#include <utility>

#include <ops/backend/cpu.hpp>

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
    const double difference = demo::largest_difference(got.elements, expected.elements);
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
  fast_pipeline::bytes pixels{given.size, std::move(given.pixels)};
  pixels = run("rotate: a quarter turn", [&](auto& on) { return on.turn(pixels); });
  fast_pipeline::reals reals =
      run("relayout: u8 NHWC to f32 NCHW44", [&](auto& on) { return on.to_reals(pixels); });
  reals = run("depthwise: find edges", [&](auto& on) { return on.find_edges(reals); });
  reals = run("conv1x1: ink them, warm colours", [&](auto& on) { return on.mix(reals); });
  reals = run("local: blur towards the corners", [&](auto& on) { return on.blur(reals); });
  pixels = run("relayout: back to u8 NHWC", [&](auto& on) { return on.to_bytes(reals); });
  return {pixels.size, std::move(pixels.elements)};
}

void list_kernels() {
  std::cout << "\nKernels compiled in, each also on the reference backend:\n";
  for (const auto& [name, key] : demo::kernels<ops::cpu>::all::contents()) {
    std::cout << "  " << std::left << std::setw(11) << name << key.types.src.name() << ' '
              << key.layout.src.name() << " -> " << key.types.dst.name() << ' '
              << key.layout.dst.name() << " on " << key.backend.name() << '\n';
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

  demo::check_output_path(input, output);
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
