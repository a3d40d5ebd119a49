#include "picture.hpp"

#include <libexif/exif-data.h>
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <strings.h>

#include <cerrno>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace demo {
namespace {

using opkiln::index_t;

// EXIF's number: 1 is upright, and from 5 on rows and columns are swapped.
int orientation_of(const std::string& path) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(exif_data_new_from_file(path.c_str()),
                                                            exif_data_unref);
  const ExifEntry* const entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int value = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return value >= 1 && value <= 8 ? value : 1;
}

picture upright_on_white(const stbi_uc* rgba, index_t height, index_t width, int orientation) {
  const bool swaps = orientation >= 5;
  const bool mirrors_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool mirrors_y =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  picture image{{1, 3, swaps ? width : height, swaps ? height : width}, {}};
  image.pixels.reserve(static_cast<std::size_t>(3 * height * width));
  for (index_t row = 0; row < image.size.h; ++row) {
    for (index_t column = 0; column < image.size.w; ++column) {
      const auto [y, x] = swaps ? std::pair{column, row} : std::pair{row, column};
      const stbi_uc* const pixel =
          rgba +
          (4 * (((mirrors_y ? height - 1 - y : y) * width) + (mirrors_x ? width - 1 - x : x)));
      for (int c = 0; c < 3; ++c) {
        image.pixels.push_back(
            static_cast<std::uint8_t>(255 - ((255 - pixel[c]) * pixel[3] / 255)));
      }
    }
  }
  return image;
}

}  // namespace

picture read_picture(const std::string& path) {
  const auto fault = [&](const std::string& cause) {
    return std::runtime_error("cannot read " + path + ": " + cause);
  };
  if (!std::filesystem::exists(path)) throw fault("there is no such file");
  if (!std::filesystem::is_regular_file(path)) throw fault("it is not a file");
  if (!std::ifstream(path)) throw fault("it cannot be opened");
  int width = 0;
  int height = 0;
  if (stbi_info(path.c_str(), &width, &height, nullptr) == 0)
    throw fault("it is no PNG or JPEG image, or its header is broken");
  if (index_t{width} * height > most_pixels) {
    throw fault("it has " + std::to_string(index_t{width} * height) + " pixels, but the limit is " +
                std::to_string(most_pixels));
  }
  const std::unique_ptr<stbi_uc, void (*)(void*)> rgba(
      stbi_load(path.c_str(), &width, &height, nullptr, 4), stbi_image_free);
  if (!rgba) {
    const char* const reason = stbi_failure_reason();
    throw fault(std::string("the image is damaged or cut short (") +
                (reason != nullptr ? reason : "no reason given") + ')');
  }
  return upright_on_white(rgba.get(), height, width, orientation_of(path));
}

void write_png(const picture& image, const std::string& path) {
  // Through a file beside it, so that a failure leaves an earlier picture whole.
  const std::string partial = path + ".partial";
  std::ofstream file(partial, std::ios::binary);
  const auto append = [](void* stream, void* bytes, int count) {
    static_cast<std::ofstream*>(stream)->write(static_cast<const char*>(bytes), count);
  };
  const bool encoded =
      stbi_write_png_to_func(append, &file, static_cast<int>(image.size.w),
                             static_cast<int>(image.size.h), 3, image.pixels.data(), 0) != 0;
  file.close();
  std::error_code failure;
  if (!encoded || !file) {
    failure = {errno, std::generic_category()};
  } else {
    std::filesystem::rename(partial, path, failure);
    if (!failure) return;
  }
  std::error_code ignored;
  std::filesystem::remove(partial, ignored);
  throw std::runtime_error("cannot write " + path + ": " + failure.message());
}

void check_output_path(const std::string& input, const std::string& output) {
  namespace fs = std::filesystem;
  if (strcasecmp(fs::path(output).extension().c_str(), ".png") != 0) {
    throw std::runtime_error("the output is a PNG, so " + output + " should end in .png");
  }
  if (const fs::path folder = fs::absolute(output).parent_path(); !is_directory(folder)) {
    throw std::runtime_error("cannot write " + output + ": there is no folder " + folder.string());
  }
  if (std::error_code absent; fs::equivalent(input, output, absent)) {
    throw std::runtime_error("the output would replace the input " + input + "; name another");
  }
}

picture test_chart() {
  constexpr index_t height = 360;
  constexpr index_t width = 480;
  picture chart{{1, 3, height, width}, {}};
  for (index_t y = 0; y < height; ++y) {
    for (index_t x = 0; x < width; ++x) {
      const double radius = std::hypot(x - (width / 2), y - (height / 2));
      const bool bars = y < height / 4;
      const bool light =
          radius < 120 ? static_cast<int>(radius) / 12 % 2 == 0 : ((x / 20) + (y / 20)) % 2 == 0;
      for (int c = 0; c < 3; ++c) {
        const bool on = bars && radius >= 120 ? ((x * 8 / width) >> c & 1) != 0 : light;
        chart.pixels.push_back(on ? 230 : 90);
      }
    }
  }
  return chart;
}

}  // namespace demo
