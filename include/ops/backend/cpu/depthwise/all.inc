// The kernel files of this folder, each after those that it uses.
// clang-format off
#include <ops/backend/cpu/depthwise/sizes.inc>
#include <ops/backend/cpu/depthwise/tile.inc>
#include <ops/backend/cpu/depthwise/plane_set.inc>
#include <ops/backend/cpu/depthwise/channel_lanes.inc>
#include <ops/backend/cpu/depthwise/pixel_lanes.inc>
#include <ops/backend/cpu/depthwise/by_pixel.inc>
#include <ops/backend/cpu/depthwise/few_taps.inc>
#include <ops/backend/cpu/depthwise/rolling.inc>
#include <ops/backend/cpu/depthwise/sweep.inc>
#include <ops/backend/cpu/depthwise/windows.inc>
#include <ops/backend/cpu/depthwise/direct.inc>
#include <ops/backend/cpu/depthwise/compact.inc>
#include <ops/backend/cpu/depthwise/stage.inc>
#include <ops/backend/cpu/depthwise/word_rows.inc>
#include <ops/backend/cpu/depthwise/code_tile.inc>
#include <ops/backend/cpu/depthwise/code_pixels.inc>
#include <ops/backend/cpu/depthwise/rolled_rows.inc>
#include <ops/backend/cpu/depthwise/quad_rolling.inc>
#include <ops/backend/cpu/depthwise/wide_rolling.inc>
#include <ops/backend/cpu/depthwise/pair_rolling.inc>
#include <ops/backend/cpu/depthwise/direct_codes.inc>
#include <ops/backend/cpu/depthwise/staged.inc>
#include <ops/backend/cpu/depthwise/gradient_3x3.inc>
#include <ops/backend/cpu/depthwise/filter_gradient.inc>
#include <ops/backend/cpu/depthwise/prepare.inc>
// clang-format on
