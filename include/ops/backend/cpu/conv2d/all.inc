// The kernel files of this folder, each after those that it uses.
// clang-format off
#include <ops/backend/cpu/conv2d/sizes.inc>
#include <ops/backend/cpu/conv2d/stage.inc>
#include <ops/backend/cpu/conv2d/unfolded.inc>
#include <ops/backend/cpu/conv2d/stem.inc>
#include <ops/backend/cpu/conv2d/tile.inc>
#include <ops/backend/cpu/conv2d/chunked.inc>
#include <ops/backend/cpu/conv2d/tapwise.inc>
#include <ops/backend/cpu/conv2d/winograd_transforms.inc>
#include <ops/backend/cpu/conv2d/winograd.inc>
#include <ops/backend/cpu/conv2d/schedule.inc>
// clang-format on
