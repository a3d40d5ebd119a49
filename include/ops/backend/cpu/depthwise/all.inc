// The kernel files of this folder and those in it, each after those that it uses.
// clang-format off
#include <ops/backend/cpu/depthwise/sizes.inc>
#include <ops/backend/cpu/depthwise/float/sliding_tile.inc>
#include <ops/backend/cpu/depthwise/float/plane_set.inc>
#include <ops/backend/cpu/depthwise/float/channel_lanes.inc>
#include <ops/backend/cpu/depthwise/float/pixel_lanes.inc>
#include <ops/backend/cpu/depthwise/float/staged_pixels.inc>
#include <ops/backend/cpu/depthwise/float/short_rows.inc>
#include <ops/backend/cpu/depthwise/float/few_taps.inc>
#include <ops/backend/cpu/depthwise/float/rolling_3x3.inc>
#include <ops/backend/cpu/depthwise/float/sweep.inc>
#include <ops/backend/cpu/depthwise/float/dense_rows.inc>
#include <ops/backend/cpu/depthwise/backward/data_3x3.inc>
#include <ops/backend/cpu/depthwise/float/windows.inc>
#include <ops/backend/cpu/depthwise/float/direct.inc>
#include <ops/backend/cpu/depthwise/float/compact.inc>
#include <ops/backend/cpu/depthwise/staged/band.inc>
#include <ops/backend/cpu/depthwise/int8/word_rows.inc>
#include <ops/backend/cpu/depthwise/int8/staged_tile.inc>
#include <ops/backend/cpu/depthwise/int8/small_maps.inc>
#include <ops/backend/cpu/depthwise/int8/rows_3x3.inc>
#include <ops/backend/cpu/depthwise/int8/quad_3x3.inc>
#include <ops/backend/cpu/depthwise/int8/wide_quad_3x3.inc>
#include <ops/backend/cpu/depthwise/int8/pair_3x3.inc>
#include <ops/backend/cpu/depthwise/int8/direct.inc>
#include <ops/backend/cpu/depthwise/staged/job.inc>
#include <ops/backend/cpu/depthwise/backward/filter_3x3.inc>
#include <ops/backend/cpu/depthwise/backward/filter.inc>
#include <ops/backend/cpu/depthwise/schedule.inc>
// clang-format on
