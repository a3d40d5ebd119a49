// The stages of the devices. Each is defined only in a build that has the device.
#pragma once

#include <memory>

#include "support/stage.hpp"

namespace testing {

std::unique_ptr<stage> make_simt_stage(int warp_size, bool reversed);
std::unique_ptr<stage> make_cuda_stage();
std::unique_ptr<stage> make_hip_stage();

}  // namespace testing
