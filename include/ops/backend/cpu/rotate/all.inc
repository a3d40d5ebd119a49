// The kernel files of this folder, each after those that it uses.
// clang-format off
#include <ops/backend/cpu/rotate/sizes.inc>
#include <ops/backend/cpu/rotate/quarter.inc>
#include <ops/backend/cpu/rotate/half.inc>
#include <ops/backend/cpu/rotate/job.inc>
// clang-format on
