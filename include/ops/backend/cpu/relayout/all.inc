// The kernel files of this folder, each after those that it uses.
// clang-format off
#include <ops/backend/cpu/relayout/transfer.inc>
#include <ops/backend/cpu/relayout/convert.inc>
#include <ops/backend/cpu/relayout/nibbles.inc>
#include <ops/backend/cpu/relayout/job.inc>
// clang-format on
