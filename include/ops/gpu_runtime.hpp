// The few calls of a GPU's runtime that a program needs around its kernels, for either vendor.
#pragma once

#include <ops/detail/core/device.hpp>

namespace opkiln {

/// For a file that includes the backend. Each of these static functions gives a `status`:
///
///     find()                             whether the current device can run this file's kernels
///     current(int& number)               the calling thread's device
///     allocate(void*& first, bytes), release(first)
///     fill(first, byte, bytes, stream)
///     upload(to, from, bytes, stream), download(to, from, bytes, stream)
///     wait(stream)                       until its work is done
template <class Backend>
using gpu_runtime = typename detail::device_platform<Backend>::calls;

}  // namespace opkiln
