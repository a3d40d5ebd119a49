// The kernel files of this folder, each after those that it uses.
// clang-format off
#include <ops/backend/cpu/conv1x1/sizes.inc>
#include <ops/backend/cpu/conv1x1/tile.inc>
#include <ops/backend/cpu/conv1x1/panel.inc>
#include <ops/backend/cpu/conv1x1/product.inc>
#include <ops/backend/cpu/conv1x1/in_place.inc>
#include <ops/backend/cpu/conv1x1/planar.inc>
#include <ops/backend/cpu/conv1x1/compact.inc>
#include <ops/backend/cpu/conv1x1/filter_gradient.inc>
#include <ops/backend/cpu/conv1x1/schedule.inc>
// clang-format on
