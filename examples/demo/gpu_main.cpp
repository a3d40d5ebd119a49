// The demo's pipeline on a GPU: the picture goes there once, passes all six stages and comes back.
// A host compiler builds this file, which calls the kernels of gpu_shim.cu.
#include <CLI/CLI.hpp>
#include <iostream>
#include <stdexcept>
#include <string>

#include "gpu/vendor.hpp"
#include "picture.hpp"
#include "pipeline.hpp"

namespace {

struct gpu_memory {
  static constexpr ops::memory space = ops::memory::device;
  template <class Element>
  using array = vendor::array<Element>;
  vendor::stream stream;

  [[nodiscard]] ops::stream_ref callers_stream() const { return stream.handle(); }
  void wait() const { stream.wait(); }
};

}  // namespace

int main(int argc, char** argv) try {
  std::string input;
  std::string output = "demo.png";
  CLI::App app("Runs all five operators on a picture, on a GPU.");
  const CLI::Option* const given =
      app.add_option("IMAGE", input, "A PNG or JPEG. Without one, a test chart");
  app.add_option("OUT.png", output, "Where to write the result")->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  demo::check_output_path(input, output);
  const demo::picture picture = *given ? demo::read_picture(input) : demo::test_chart();
  // Any plan tells whether there is a device.
  if (const auto plan = demo::kernels<vendor::backend>::turner::plan({picture.size}); !plan) {
    throw std::runtime_error(ops::message(plan));
  }
  const auto result = demo::pipeline<vendor::backend, gpu_memory>().all_stages(
      {picture.size, vendor::array<std::uint8_t>(picture.pixels)});
  const demo::picture filtered{result.size, result.elements.on_host()};

  // Sums in another order may round to the next byte.
  const auto expected = demo::pipeline<ops::reference>().all_stages({picture.size, picture.pixels});
  if (demo::largest_difference(filtered.pixels, expected.elements) > 1) {
    throw std::runtime_error("the picture differs from the reference by more than rounding");
  }
  demo::write_png(filtered, output);
  std::cout << "The GPU agrees with the reference. Wrote " << output << '\n';
  return 0;
} catch (const std::exception& fault) {
  std::cerr << "demo: " << fault.what() << '\n';
  return 1;
}
