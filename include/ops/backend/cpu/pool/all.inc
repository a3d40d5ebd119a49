// The kernel files of this folder, each after those that it uses.
// clang-format off
#include <ops/backend/cpu/pool/fold.inc>
#include <ops/backend/cpu/pool/job.inc>
// clang-format on
