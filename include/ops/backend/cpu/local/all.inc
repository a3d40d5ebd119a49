// The kernel files of this folder, each after those that it uses.
// clang-format off
#include <ops/backend/cpu/local/sizes.inc>
#include <ops/backend/cpu/local/window.inc>
#include <ops/backend/cpu/local/single_row_tile.inc>
#include <ops/backend/cpu/local/batch_tile.inc>
#include <ops/backend/cpu/local/forward.inc>
#include <ops/backend/cpu/local/data_gradient.inc>
#include <ops/backend/cpu/local/filter_gradient.inc>
#include <ops/backend/cpu/local/prepare.inc>
// clang-format on
