// The tiles of relayout and rotate. A block copies lines of the source into shared memory,
// rearranges them there into lines of the result, and copies those out. Global memory sees only
// runs of bytes, 16 to a thread, at any alignment.
#pragma once

#include <cstddef>

#include <ops/backend/gpu/divider.hpp>
#include <ops/backend/gpu/launch.hpp>
#include <ops/backend/gpu/tensor.hpp>

namespace opkiln::detail::OPKILN_GPU {

inline constexpr int mover_threads = 256;
// With both sides in this much, eight blocks share a multiprocessor and hide each other's waits.
inline constexpr index_t mover_bytes = 28 * 1024;

// One side of a tile. Each staged line has the alignment, modulo 16, that it has in global memory.
struct staged_lines {
  index_t step = 0;  // From line to line in global memory, in bytes.
  int pitch = 0;  // The same in shared memory. An odd number of vectors spreads lines over banks.
  int at = 0;     // Where they start in shared memory.
  int end = 0;
  tile_divider pieces{};

  staged_lines() = default;
  staged_lines(index_t most_lines, index_t most_bytes, index_t line_step, int first_byte)
      : step(line_step),
        pitch(static_cast<int>(((divide_up(most_bytes, 16) | 1) * 16) + (line_step % 16))),
        at(first_byte),
        end(static_cast<int>(round_up(at + 15 + (most_lines * pitch), 16))),
        pieces(divide_up(most_bytes + 15, 16)) {}

  [[nodiscard]] OPKILN_DEVICE std::byte* twin_of(const void* first) const {
    return shared_at<std::byte>(at + misalignment(first, 16));
  }

  template <class Element>
  OPKILN_DEVICE void copy_in(const Element* first, int lines, int bytes) const {
    copy<Element>(twin_of(first), pitch, reinterpret_cast<const std::byte*>(first), step, lines,
                  bytes, first);
  }
  template <class Element>
  OPKILN_DEVICE void copy_out(Element* first, int lines, int bytes) const {
    copy<Element>(reinterpret_cast<std::byte*>(first), step, twin_of(first), pitch, lines, bytes,
                  first);
  }

 private:
  template <class Element>
  OPKILN_DEVICE void copy(std::byte* to, index_t to_step, const std::byte* from, index_t from_step,
                          int lines, int bytes, const void* global) const {
    for (int item = thread_index(); item < lines * pieces.size(); item += mover_threads) {
      int line = item;
      const int piece = pieces.take(line);
      const int start = (16 * piece) - ((misalignment(global, 16) + (line * pitch)) % 16);
      std::byte* const target = to + (line * to_step);
      const std::byte* const source = from + (line * from_step);
      if (start >= 0 && start + 16 <= bytes) {
        store_quad(reinterpret_cast<word*>(target + start),
                   load_quad(reinterpret_cast<const word*>(source + start)));
        continue;
      }
      // The ragged end of a line.
      const int last = start + 16 < bytes ? start + 16 : bytes;
      OPKILN_ROLLED
      for (int i = start < 0 ? 0 : start; i < last; i += sizeof(Element)) {
        *reinterpret_cast<Element*>(target + i) = *reinterpret_cast<const Element*>(source + i);
      }
    }
  }
};

// Threads over the two axes of a tile. Each 32 cover a patch of four by eight, which is short
// enough both ways to meet few conflicts of banks on either side of a transposition.
struct patch_walk {
  int outer_bits = 0;  // Of the number of threads along the outer axis: at most 32.

  patch_walk() = default;
  explicit patch_walk(index_t outer)
      : outer_bits(std::countr_zero(static_cast<unsigned>(power_of_two_for(outer, 32)))) {}

  [[nodiscard]] OPKILN_DEVICE int outer_step() const { return 1 << outer_bits; }
  [[nodiscard]] OPKILN_DEVICE int inner_step() const { return mover_threads >> outer_bits; }
  [[nodiscard]] OPKILN_DEVICE int first_outer() const {
    return (lane() & ((1 << patch_bits()) - 1)) | ((patch() << patch_bits()) & (outer_step() - 1));
  }
  [[nodiscard]] OPKILN_DEVICE int first_inner() const {
    return (lane() >> patch_bits()) +
           ((patch() >> (outer_bits - patch_bits())) * (32 >> patch_bits()));
  }

 private:
  [[nodiscard]] OPKILN_DEVICE int patch_bits() const { return outer_bits < 2 ? outer_bits : 2; }
  OPKILN_DEVICE static int lane() { return thread_index() % 32; }
  OPKILN_DEVICE static int patch() { return thread_index() / 32; }
};

}  // namespace opkiln::detail::OPKILN_GPU
