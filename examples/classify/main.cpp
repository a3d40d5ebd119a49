// Prints the five likeliest labels of a picture. usage: classify SETTINGS.json PICTURE
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <ops/backend/cpu/preprocess.hpp>
#include <ops/message.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "../demo/picture.hpp"
#include "classifier.h"

namespace classify {
namespace {

namespace ops = opkiln;

// The middle of the picture, scaled and normalised as the model was trained.
std::vector<float> input_from(const demo::picture& picture, const nlohmann::json& settings) {
  const auto [batch, channels, height, width] = picture.size;
  const double share = settings.at("crop");
  const auto kept = [&](ops::index_t side) {
    return std::clamp<ops::index_t>(std::lround(static_cast<double>(side) * share), 1, side);
  };
  const ops::rectangle middle{(width - kept(width)) / 2, (height - kept(height)) / 2, kept(width),
                              kept(height)};
  const ops::shape size{1, 3, settings.at("height"), settings.at("width")};
  if (size.c * size.h * size.w != CLASSIFIER_INPUT_0_SIZE)
    throw std::runtime_error("the settings are for another model");
  const bool shrinks = middle.height > size.h && middle.width > size.w;
  std::vector<float> input(CLASSIFIER_INPUT_0_SIZE);
  const ops::status done =
      ops::run_preprocess({.planes = {{picture.pixels.data()}}, .crop = middle},
                          ops::view<ops::f32, ops::nchw>(input.data(), size),
                          {.format = ops::pixel_format::rgb,
                           .frame = {height, width},
                           .sampling = shrinks ? ops::sampling::area : ops::sampling::bilinear,
                           .fit = ops::fit::center_crop,
                           .mean = settings.at("mean"),
                           .deviation = settings.at("deviation")});
  if (!done) throw std::runtime_error(ops::message(done));
  return input;
}

void print_labels(const char* settings_file, const char* picture_file) {
  const auto settings = nlohmann::json::parse(std::ifstream(settings_file));
  const std::vector<float> input = input_from(demo::read_picture(picture_file), settings);
  std::vector<float> logits(CLASSIFIER_OUTPUT_0_SIZE);
  opkiln_error error;
  if (classifier_prepare(&error) != OPKILN_OK ||
      classifier_run(input.data(), logits.data(), nullptr, &error) != OPKILN_OK)
    throw std::runtime_error(error.message);

  std::vector<std::size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](std::size_t i) { return logits[i]; });
  const float largest = logits[order[0]];
  double total = 0;
  for (const float each : logits) total += std::exp(each - largest);
  order.resize(std::min<std::size_t>(order.size(), 5));
  for (const std::size_t i : order) {
    const std::string label = settings.at("labels").at(i);
    std::printf("%5.1f%%  %s\n", 100 * std::exp(logits[i] - largest) / total, label.c_str());
  }
}

}  // namespace
}  // namespace classify

int main(int count, char** arguments) try {
  if (count != 3) throw std::runtime_error("give SETTINGS.json and a picture");
  classify::print_labels(arguments[1], arguments[2]);
  return 0;
} catch (const std::exception& fault) {
  std::fprintf(stderr, "classify: %s\n", fault.what());
  return 1;
}
