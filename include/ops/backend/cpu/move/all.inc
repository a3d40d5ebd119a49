// The kernel files of this folder, each after those that it uses.
// clang-format off
#include <ops/backend/cpu/move/copy.inc>
#include <ops/backend/cpu/move/weave.inc>
#include <ops/backend/cpu/move/patch.inc>
// clang-format on
