// The kernel files of this folder, each after those that it uses.
// clang-format off
#include <ops/backend/cpu/conv/products.inc>
#include <ops/backend/cpu/conv/column_tile.inc>
#include <ops/backend/cpu/conv/stage.inc>
#include <ops/backend/cpu/conv/four_pixels.inc>
#include <ops/backend/cpu/conv/requantizer.inc>
#include <ops/backend/cpu/conv/finish_floats.inc>
#include <ops/backend/cpu/conv/finish_integers.inc>
#include <ops/backend/cpu/conv/io.inc>
#include <ops/backend/cpu/conv/compact.inc>
// clang-format on
