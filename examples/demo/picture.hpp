// 8-bit RGB pictures: read, drawn and written.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ops/shape.hpp>

namespace demo {

struct picture {
  opkiln::shape size;                // One image of three channels.
  std::vector<std::uint8_t> pixels;  // NHWC.
};

inline constexpr opkiln::index_t most_pixels = 1 << 25;

// Upright as a viewer shows it, and on white where it is transparent. These throw an error that
// names the file and the cause.
picture read_picture(const std::string& path);
void write_png(const picture& image, const std::string& path);

// Throws unless `output` is a PNG in a folder that exists, and another file than `input`.
void check_output_path(const std::string& input, const std::string& output);

picture test_chart();

}  // namespace demo
