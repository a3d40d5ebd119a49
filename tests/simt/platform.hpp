// The executor as a GPU platform: gpu/vocabulary.hpp in plain C++, and then the unmodified kernels.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include <ops/backend/gpu/vocabulary.hpp>

#include "simt/backend.hpp"
#include "simt/stream.hpp"

#define OPKILN_GPU on_simt
#define OPKILN_DEVICE inline
#define OPKILN_KERNEL(threads, blocks)
#define OPKILN_KERNEL_ARGUMENT
#define OPKILN_UNROLL
#define OPKILN_ROLLED

namespace opkiln::detail::on_simt {

inline const simt::position& threadIdx = simt::current.thread;
inline const simt::position& blockIdx = simt::current.block;
inline void __syncthreads() { simt::wait_for_block(); }

inline std::byte* shared_bytes() { return simt::current.shared; }
inline int warp_size() { return simt::current.warp_size; }
inline unsigned lane_index() { return threadIdx.x % static_cast<unsigned>(warp_size()); }

template <int Count>
void read_global(const void* from, word_vector<Count>& to) {
  to = *static_cast<const word_vector<Count>*>(from);
}
template <int Count>
void write_global(void* to, const word_vector<Count>& from) {
  *static_cast<word_vector<Count>*>(to) = from;
}

inline void read_shared(const void* from, word_vector<4>& to) { read_global(from, to); }
inline void write_shared(void* to, const word_vector<4>& from) { write_global(to, from); }

inline float shuffle_xor(float value, int mask) {
  const simt::lane_words* const all = simt::exchange({std::bit_cast<word>(value)});
  return std::bit_cast<float>(all[lane_index() ^ static_cast<unsigned>(mask)][0]);
}

inline word permute_bytes(word a, word b, word order) {
  const std::uint64_t both = (std::uint64_t{b} << 32) | a;
  word chosen = 0;
  for (int i = 0; i < 4; ++i)
    chosen |= static_cast<word>((both >> (((order >> (4 * i)) & 7) * 8)) & 0xFF) << (8 * i);
  return chosen;
}

template <class Byte = std::int8_t>
word dot_bytes(word a, word b, word sum) {
  for (int shift = 0; shift < 32; shift += 8)
    sum += static_cast<word>(static_cast<Byte>(a >> shift) * static_cast<Byte>(b >> shift));
  return sum;
}
inline word dot_unsigned_bytes(word a, word b, word sum) {
  return dot_bytes<std::uint8_t>(a, b, sum);
}

inline word multiply_high(word a, word b) {
  return static_cast<word>((std::uint64_t{a} * b) >> 32);
}
inline std::uint64_t multiply_high(std::uint64_t a, std::uint64_t b) {
  __extension__ using wide = unsigned __int128;
  return static_cast<std::uint64_t>((wide{a} * b) >> 64);
}

inline float rounded_product(float a, float b) {
  const volatile float product = a * b;
  return product;
}
inline float rounded_quotient(float a, float b) { return a / b; }

inline float clamped(float v, float low, float high) { return v < low ? low : v > high ? high : v; }

inline float widen(float16 half) { return static_cast<float>(half); }
inline float widen(bfloat16 half) { return static_cast<float>(half); }
inline void narrow(float value, float16& half) { half = float16(value); }
inline void narrow(float value, bfloat16& half) { half = bfloat16(value); }

inline bool has_matrix_cores() { return warp_size() == 32; }

// mma.sync.m16n8k16 and m16n8k32, with the fragments of the PTX manual.
template <class Element, class Sum>
void multiply_fragments(Element /*element*/, const quad<word>& a, const word (&b)[2],
                        quad<Sum>& sums) {
  const simt::lane_words* const all = simt::exchange({a[0], a[1], a[2], a[3], b[0], b[1]});
  for (int i = 0; i < 4; ++i) {
    const unsigned row = (lane_index() / 4) + (i < 2 ? 0 : 8);
    const unsigned column = (lane_index() % 4 * 2) + (i % 2);
    for (unsigned k = 0; k < 8; ++k) {
      const word left = all[(row % 8 * 4) + (k % 4)][(row / 8) + (k / 4 * 2)];
      const word right = all[(column * 4) + (k % 4)][4 + (k / 4)];
      if constexpr (std::is_same_v<Element, unsigned_byte>) {
        sums[i] = dot_unsigned_bytes(left, right, sums[i]);
      } else if constexpr (std::is_same_v<Sum, word>) {
        sums[i] = dot_bytes(left, right, sums[i]);
      } else if ((left | right) != 0) {
        const auto half = [](word bits) {
          return widen(std::bit_cast<Element>(static_cast<std::uint16_t>(bits)));
        };
        sums[i] += (half(left) * half(right)) + (half(left >> 16) * half(right >> 16));
      }
    }
  }
}

template <class Backend>
inline constexpr bool serves = std::is_base_of_v<simt::backend, Backend>;

inline status find_device() { return {}; }
inline status find_code(void (* /*kernel*/)()) { return {}; }

inline status queue(stream_ref handle, std::function<void()> work) {
  simt::stream& stream = simt::stream::of(handle);
  if (--stream.calls_until_failure == -1) {
    return {errc::device_failure, "the stream was told to fail"};
  }
  stream.queue(std::move(work));
  return {};
}

// Not a template, which keeps the many kernels quick to compile.
inline status start_threads(const launch_shape& shape, const std::function<void()>& thread) {
  const simt::grid size{shape.blocks, shape.threads, shape.shared_bytes};
  if (const char* const limit = simt::refusal_of(size)) {
    return {errc::device_failure, "the launch was refused: {}", {limit}};
  }
  simt::stream& stream = simt::stream::of(shape.stream);
  ++stream.launches;
  return queue(shape.stream,
               [on = stream.on(), size, thread] { simt::run_grid(on, size, thread); });
}

template <class... Arguments>
status start_kernel(void (*kernel)(Arguments...), const launch_shape& shape,
                    Arguments... arguments) {
  static_assert((std::is_trivially_copyable_v<Arguments> && ...));
  return start_threads(shape, [=] { kernel(arguments...); });
}

inline status allocate_now(void*& first, std::size_t bytes) {
  first = simt::allocate(bytes);
  return {};
}
inline status release_now(void* first) {
  simt::release(first);
  return {};
}
// As from pageable memory: the host's bytes have been read when it returns.
inline status upload(void* to, const void* from, std::size_t bytes, stream_ref stream) {
  const auto* const first = static_cast<const std::byte*>(from);
  return queue(stream, [to, held = std::vector(first, first + bytes)] {
    std::ranges::copy(held, static_cast<std::byte*>(to));
  });
}
inline status download(void* to, const void* from, std::size_t bytes, stream_ref stream) {
  return queue(stream, [=] { std::memcpy(to, from, bytes); });
}
inline status wait(stream_ref stream) {
  simt::stream::of(stream).wait();
  return {};
}

inline constexpr device_runtime runtime{
    [](void* first, int byte, std::size_t bytes, stream_ref stream) {
      return queue(stream, [=] { std::memset(first, byte, bytes); });
    },
    [](void* to, const void* from, std::size_t bytes, stream_ref stream) {
      return queue(stream, [=] { std::memcpy(to, from, bytes); });
    },
    [](void*& first, std::size_t bytes, stream_ref stream) {
      ++simt::stream::of(stream).allocations;
      first = std::memset(::operator new(bytes), 0xFF, bytes);
      return status{};
    },
    [](void* first, stream_ref stream) {
      simt::stream::of(stream).queue([=] { ::operator delete(first); });
      return status{};
    },
    [](int& device) {
      device = 0;
      return status{};
    }};

}  // namespace opkiln::detail::on_simt

#include <ops/backend/gpu/all.hpp>
