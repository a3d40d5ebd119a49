// The tiles of relayout and rotate. A block copies lines of the source into shared memory,
// rearranges them there into lines of the result, and copies those out. Global memory sees only
// runs of bytes, 16 to a thread, at any alignment.
#pragma once

#include <cstddef>

#include <ops/backend/gpu/divider.hpp>
#include <ops/backend/gpu/launch.hpp>
#include <ops/backend/gpu/tensor.hpp>

namespace opkiln::detail::OPKILN_GPU {

inline constexpr int mover_threads = 128;
// With both sides in this much, eight blocks share a multiprocessor and hide each other's waits.
inline constexpr index_t mover_bytes = 28 * 1024;

// Many tiles of a few elements each would leave their blocks idle.
inline bool tiles_are_worthwhile(index_t tiles, index_t elements_of_each) {
  return elements_of_each >= mover_threads || tiles < 256;
}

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

  // Several loads at a time, so that their latencies overlap.
  template <class Element>
  OPKILN_DEVICE void copy_in(const Element* first, int lines, int bytes) const {
    constexpr int together = 4;
    const auto* const global = reinterpret_cast<const std::byte*>(first);
    std::byte* const twin = twin_of(first);
    OPKILN_ROLLED
    for (int item = thread_index(); item < lines * pieces.size();
         item += together * mover_threads) {
      piece each[together];
      quad<word> held[together]{};
      OPKILN_UNROLL
      for (int i = 0; i < together; ++i) {
        each[i] = piece_at(item + (i * mover_threads), first, lines, bytes);
        if (each[i].is_whole()) held[i] = load_unit<quad<word>>(global + each[i].offset(step));
      }
      OPKILN_UNROLL
      for (int i = 0; i < together; ++i) {
        if (each[i].bytes <= 0) continue;
        std::byte* const to = twin + each[i].offset(pitch);
        if (each[i].is_whole()) {
          stage_quad(reinterpret_cast<word*>(to), held[i]);
        } else {
          copy_ragged<Element>(to, global + each[i].offset(step), each[i].bytes);
        }
      }
    }
  }

  template <class Element>
  OPKILN_DEVICE void copy_out(Element* first, int lines, int bytes) const {
    const std::byte* const twin = twin_of(first);
    OPKILN_ROLLED
    for (int item = thread_index(); item < lines * pieces.size(); item += mover_threads) {
      const piece own = piece_at(item, first, lines, bytes);
      if (own.bytes <= 0) continue;
      std::byte* const to = reinterpret_cast<std::byte*>(first) + own.offset(step);
      const std::byte* const from = twin + own.offset(pitch);
      if (own.is_whole()) {
        store_quad(reinterpret_cast<word*>(to), staged_quad(reinterpret_cast<const word*>(from)));
      } else {
        copy_ragged<Element>(to, from, own.bytes);
      }
    }
  }

 private:
  // What a line has of one aligned vector.
  struct piece {
    word line;
    word start;
    int bytes;

    [[nodiscard]] OPKILN_DEVICE bool is_whole() const { return bytes == 16; }
    [[nodiscard]] OPKILN_DEVICE index_t offset(index_t line_step) const {
      return (line * line_step) + start;
    }
    [[nodiscard]] OPKILN_DEVICE word offset(int line_pitch) const {
      return (line * line_pitch) + start;
    }
  };

  [[nodiscard]] OPKILN_DEVICE piece piece_at(int item, const void* first, int lines,
                                             int bytes) const {
    const int index = pieces.take(item);
    const int vector = (16 * index) - ((misalignment(first, 16) + (item * pitch)) & 15);
    const int start = vector < 0 ? 0 : vector;
    const int last = vector + 16 < bytes ? vector + 16 : bytes;
    return {static_cast<word>(item), static_cast<word>(start), item < lines ? last - start : 0};
  }

  // The ends of a line: in words if they allow it.
  template <class Element>
  OPKILN_DEVICE static void copy_ragged(std::byte* to, const std::byte* from, int bytes) {
    if (sizeof(Element) < 4 && (misalignment(to, 4) | (bytes & 3)) == 0)
      return copy_units<word>(to, from, bytes);
    copy_units<Element>(to, from, bytes);
  }
  template <class Unit>
  OPKILN_DEVICE static void copy_units(std::byte* to, const std::byte* from, int bytes) {
    OPKILN_ROLLED
    for (int i = 0; i < bytes; i += sizeof(Unit)) {
      *reinterpret_cast<Unit*>(to + i) = *reinterpret_cast<const Unit*>(from + i);
    }
  }
};

// Moves `count` groups of adjacent elements within shared memory. Four loads go before their
// stores, which the compiler could not arrange itself.
template <class From, class To, int Adjacent = 1, class Convert>
OPKILN_DEVICE void move_staged(const std::byte* from, int from_step, std::byte* to, int to_step,
                               int count, const Convert& convert) {
  const auto move = [&]<int Groups>() {
    From held[Groups * Adjacent];
    OPKILN_UNROLL
    for (int i = 0; i < Groups * Adjacent; ++i)
      held[i] = reinterpret_cast<const From*>(from + (i / Adjacent * from_step))[i % Adjacent];
    OPKILN_UNROLL
    for (int i = 0; i < Groups * Adjacent; ++i)
      reinterpret_cast<To*>(to + (i / Adjacent * to_step))[i % Adjacent] = convert(held[i]);
    from += Groups * from_step;
    to += Groups * to_step;
  };
  OPKILN_ROLLED
  for (; count >= 4; count -= 4) move.template operator()<4>();
  OPKILN_ROLLED
  for (; count > 0; --count) move.template operator()<1>();
}

// Threads over the two axes of a tile. Each 32 cover a patch of four by eight, which is short
// enough both ways to meet few conflicts of banks on either side of a transposition.
struct patch_walk {
  int outer_bits = 0;  // Of the number of threads along the outer axis: at most 16.

  patch_walk() = default;
  explicit patch_walk(index_t outer)
      : outer_bits(std::countr_zero(static_cast<unsigned>(power_of_two_for(outer, 16)))) {}

  [[nodiscard]] OPKILN_DEVICE int outer_step() const { return 1 << outer_bits; }
  [[nodiscard]] OPKILN_DEVICE int inner_step() const { return mover_threads >> outer_bits; }
  [[nodiscard]] OPKILN_DEVICE int first_outer() const {
    return (lane() & ((1 << patch_bits()) - 1)) | ((patch() << patch_bits()) & (outer_step() - 1));
  }
  [[nodiscard]] OPKILN_DEVICE int first_inner() const {
    return (lane() >> patch_bits()) +
           ((patch() >> (outer_bits - patch_bits())) * (32 >> patch_bits()));
  }
  // How many of `extent` fall to this thread.
  [[nodiscard]] OPKILN_DEVICE int inner_count(int extent) const {
    return ((extent - first_inner() + inner_step() - 1) << outer_bits) / mover_threads;
  }

 private:
  [[nodiscard]] OPKILN_DEVICE int patch_bits() const { return outer_bits < 2 ? outer_bits : 2; }
  OPKILN_DEVICE static int lane() { return thread_index() % 32; }
  OPKILN_DEVICE static int patch() { return thread_index() / 32; }
};

}  // namespace opkiln::detail::OPKILN_GPU
