// What a GPU platform must define before the kernels are included, and the types that this takes.
//
// Macros:
//   OPKILN_GPU               its namespace in opkiln::detail, so that two can share a program
//   OPKILN_DEVICE            marks a function that runs on the device and is always inlined
//   OPKILN_KERNEL(threads, blocks)   marks a kernel that wants room for so many resident blocks
//   OPKILN_KERNEL_ARGUMENT   marks a kernel's parameter that is read where it lies
//   OPKILN_UNROLL, OPKILN_ROLLED   stand before a loop
//
// On the device, besides __syncthreads, threadIdx and blockIdx:
//   shared_bytes()           the block's shared memory, aligned to 16 bytes
//   read_global(address, words&), write_global(address, words)   one aligned access each
//   read_shared, write_shared   the same for four words of shared memory
//   warp_size()              32 or 64
//   shuffle_xor(v, mask)     the float of lane `own ^ mask`; the whole warp calls it
//   permute_bytes(a, b, s)   byte i is the one of a's four and b's four that nibble i of s names
//   dot_bytes(a, b, sum)     adds the four products of signed bytes, wrapping
//   dot_unsigned_bytes(a, b, sum)   the same of unsigned ones
//   multiply_high(a, b)      the upper half of a product of 32 or 64 bits
//   rounded_product, rounded_quotient   one IEEE operation each, never fused
//   clamped(v, low, high)    NaN passes through
//   widen(half), narrow(float, half&)   for float16 and bfloat16
//   has_matrix_cores(), multiply_fragments(element, a, b, sums)   see product/warp_group.hpp
//
// On the host:
//   serves<Backend>          whether this is the backend's platform
//   find_device()            success, or errc::no_device
//   find_code(kernel)        the same, for whether the current device has code for a kernel
//   start_kernel(kernel, launch_shape, arguments...)
//   runtime                  a `device_runtime`
//   allocate_now, release_now, upload, download, wait   as in <ops/gpu_runtime.hpp>
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include <ops/backend.hpp>
#include <ops/context.hpp>
#include <ops/detail/base/host_device.hpp>
#include <ops/detail/core/device.hpp>
#include <ops/half.hpp>
#include <ops/status.hpp>

namespace opkiln::detail {

// 32 bits: an integer sum, which wraps, or one float, two halves or four bytes.
using word = std::uint32_t;

// A factor of a product. A plain `uint8_t` is a code, which counts as signed.
enum class unsigned_byte : std::uint8_t {};

// Four elements that one access moves.
template <class Element>
struct alignas(4 * sizeof(Element)) quad {
  Element lanes[4];

  OPKILN_HOST_DEVICE constexpr Element& operator[](int i) { return lanes[i]; }
  OPKILN_HOST_DEVICE constexpr const Element& operator[](int i) const { return lanes[i]; }
};

template <int Count>
struct alignas(4 * Count) word_vector {
  word each[Count];
};

struct launch_shape {
  unsigned blocks;
  unsigned threads;
  unsigned shared_bytes;
  stream_ref stream;
};

}  // namespace opkiln::detail
