// The firmware tiles on Helium, whose dot product takes 16 terms into a scalar register. Loads and
// products alternate, so that the processor overlaps them. A pixel's sums are adjacent.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ops/backend/cpu/firmware/layer.hpp>
#include <ops/backend/cpu/isa/helium.hpp>

#ifdef __ARM_FEATURE_MVE
namespace opkiln::detail::inline OPKILN_FLAGS::firmware {
// NOLINTBEGIN(readability-non-const-parameter): it misses what assembly writes.

struct helium_tiles {
  using word = mcu::word;
  using ints = helium::ints;
  static constexpr index_t depthwise_channels = 8;
  static constexpr bool has_vectors = true;
  static constexpr bool widens_inputs = false;
  static constexpr index_t most_held_runs = 3;

  // A pair holds so many runs of its inputs in registers, or with 0 none. One pixel takes so many
  // in each turn of its loop.
  static constexpr int runs_for(method way, index_t terms) {
    if (way == method::one_pixel) return terms % 64 == 0 ? 4 : 1;
    return terms <= 16 * most_held_runs ? static_cast<int>(terms / 16) : 0;
  }

  static constexpr index_t place_of_sum(index_t output, index_t pixel) {
    return output + (pixel * chunk_outputs);
  }

  [[gnu::always_inline]] static void copy(code* to, const code* from, const byte_rows& rows) {
    const auto [count, bytes, from_step, to_step] = rows;
    for (index_t left = count; left > 0; --left, from += from_step, to += to_step) {
      const code* in = from;
      code* out = to;
      ints v;
      asm volatile(
          "dlstp.8 lr, %[bytes]\n"
          "1: vldrb.u8 %q[v], [%[in]], #16\n"
          "vstrb.8 %q[v], [%[out]], #16\n"
          "letp lr, 1b"
          : [v] "=&w"(v), [in] "+&r"(in), [out] "+&r"(out)
          : [bytes] "r"(bytes)
          : "lr", "memory");
    }
  }

  [[gnu::always_inline]] static void fill(code* to, code value, index_t terms) {
    const ints all = ints{} + static_cast<std::int32_t>(in_each_byte(value));
    asm volatile(
        "dlstp.8 lr, %[bytes]\n"
        "1: vstrb.8 %q[all], [%[out]], #16\n"
        "letp lr, 1b"
        : [out] "+&r"(to)
        : [all] "w"(all), [bytes] "r"(terms)
        : "lr", "memory");
  }

  [[gnu::always_inline]] static void keep_larger(code* to, const code* from, index_t count) {
    ints kept;
    ints other;
    asm volatile(
        "dlstp.8 lr, %[bytes]\n"
        "1: vldrb.u8 %q[kept], [%[out]]\n"
        "vldrb.u8 %q[other], [%[in]], #16\n"
        "vmax.s8 %q[kept], %q[kept], %q[other]\n"
        "vstrb.8 %q[kept], [%[out]], #16\n"
        "letp lr, 1b"
        : [kept] "=&w"(kept), [other] "=&w"(other), [in] "+&r"(from), [out] "+&r"(to)
        : [bytes] "r"(count)
        : "lr", "memory");
  }

  static void stage(const code* (& /*pixels*/)[2], index_t /*terms*/, std::byte* /*scratch*/) {}

  // Two pixels by two outputs. These two give the weights that follow theirs.
  template <int Runs>
  [[gnu::noinline]] static const std::byte* multiply_pair(const std::byte* packed,
                                                          const code* const (&pixels)[2],
                                                          const pair_results& to, index_t outputs) {
    const auto* weights = reinterpret_cast<const mcu::aliasing_word*>(packed);
    std::int32_t* sums = to.sums;
    const auto runs = static_cast<word>(to.terms) / 16;
    [[maybe_unused]] ints held[2][greater(Runs, 1)];
#pragma GCC unroll 6
    for (int i = 0; i < 2 * Runs; ++i) held[i % 2][i / 2] = load_run(pixels[i % 2] + (i / 2 * 16));
    const std::int32_t* const end = sums + outputs;
    do {
      word a;
      word c;
      mcu::load_two(weights, a, c);
      word b = a;
      word d = c;
      if constexpr (Runs == 0) add_runs_to_pairs(a, b, c, d, pixels[0], pixels[1], runs, weights);
#pragma GCC unroll 3
      for (int run = 0; run < Runs; ++run) {
        add_held_run(a, b, held[0][run], held[1][run], weights);
        add_held_run(c, d, held[0][run], held[1][run], weights);
      }
      asm volatile(
          "strd %[b], %[d], [%[sums], %[second]]\n"
          "strd %[a], %[c], [%[sums]], #8"
          : [sums] "+&r"(sums)
          : [a] "r"(a), [b] "r"(b), [c] "r"(c), [d] "r"(d), [second] "n"(4 * chunk_outputs)
          : "memory");
    } while (sums < end);
    return reinterpret_cast<const std::byte*>(weights);
  }

  // One pixel by four outputs. It leaves the second pixel's sums, whose codes are overwritten.
  template <int Runs>
  [[gnu::always_inline]] static const std::byte* multiply_pixel(const std::byte* packed,
                                                                const code* pixel,
                                                                const pair_results& to,
                                                                index_t outputs) {
    const auto* weights = reinterpret_cast<const mcu::aliasing_word*>(packed);
    auto* sums = reinterpret_cast<mcu::aliasing_word*>(to.sums);
    const auto* const end = sums + outputs;
    const auto turns = static_cast<word>(to.terms) / (16 * Runs);
    do {
      word a, b, c, d;  // NOLINT(readability-isolate-declaration)
      mcu::load_two(weights, a, b);
      mcu::load_two(weights, c, d);
      const code* in = pixel;
      for (word left = turns; left > 0; --left) {
#pragma GCC unroll 4
        for (int run = 0; run < Runs; ++run) add_run_to_four(a, b, c, d, in, weights);
      }
      mcu::store_two(sums, a, b);
      mcu::store_two(sums, c, d);
    } while (sums < end);
    return reinterpret_cast<const std::byte*>(weights);
  }

  // Eight channels are widened to 16 bits. Their products come as the even ones and the odd ones,
  // which the stores put back in order. `Columns` is 0 for any number.
  template <int Columns>
  [[gnu::noinline]] static void sum_windows(const window_steps& steps, const inner_window& window,
                                            const depthwise_chunk& chunk, std::int32_t* sums) {
    const index_t columns = Columns > 0 ? Columns : window.columns;
    const index_t step = steps.column;
    const index_t to_next_row = steps.row - ((columns - 1) * step);
    const index_t skipped_weights = 8 * (steps.row_taps - columns);
    const std::int32_t zero = steps.zero;
    const auto* tile = reinterpret_cast<const code*>(chunk.tile);
    const code* first = window.first + chunk.first;
    const std::int32_t* const end = sums + chunk.count;
    do {
      const auto* biases = reinterpret_cast<const std::int32_t*>(tile);
      ints even = helium::load_next(biases);
      ints odd = helium::load_next(biases);
      const code* weights = reinterpret_cast<const code*>(biases) + (8 * window.first_tap);
      const code* in = first;
      for (index_t left = window.rows; left > 0; --left) {
        if constexpr (Columns > 0) {
#pragma GCC unroll 8
          for (int x = 1; x < Columns; ++x) add_tap(even, odd, in, step, zero, weights);
        } else {
          for (index_t x = 1; x < columns; ++x) add_tap(even, odd, in, step, zero, weights);
        }
        add_tap(even, odd, in, to_next_row, zero, weights);
        // The unrolled tiles of odd lengths take whole rows.
        if (Columns % 2 == 0) weights += skipped_weights;
      }
      asm volatile(
          "vstrw.32 %q[even], [%[sums], %q[places]]\n"
          "adds %[sums], #4\n"
          "vstrw.32 %q[odd], [%[sums], %q[places]]\n"
          "adds %[sums], #28"
          : [sums] "+&r"(sums)
          : [even] "w"(even), [odd] "w"(odd), [places] "w"(ints{0, 8, 16, 24})
          : "cc", "memory");
      tile += steps.tile_bytes;
      first += 8;
    } while (sums != end);
  }

  // TensorFlow Lite's two roundings, for multipliers below 1/2. Lanes past the last output read
  // what follows in scratch and in the packed weights. The first pixel is written last.
  template <bool HasNegatives, bool Clamps>
  static void finish(const pair_results& to, index_t first, index_t count) {
    const std::int32_t zero = to.zero;
    const ints lowest = ints{} + to.lowest;
    const ints highest = ints{} + to.highest;
    const std::int32_t* sums[]{to.sums, to.sums + chunk_outputs};
    const std::int32_t* multipliers = to.multipliers + (first & to.output_mask);
    const std::int8_t* shifts = to.shifts + (first & to.output_mask);
    code* pixels[]{to.pixels[0] + first, to.pixels[1] + first};
    const auto requantize = [&](ints(&codes)[2]) __attribute__((always_inline)) {
      const ints multiplier = helium::load_next(multipliers);
      const ints shift = helium::load_next(shifts);
#pragma GCC unroll 2
      for (int i = 0; i < 2; ++i) {
        ints v = helium::doubled_high_product(helium::load_next(sums[i]), multiplier);
        if (HasNegatives) v = helium::lowered_if_negative(v);
        v = helium::wrapped_sum(helium::rounding_shift_left(v, shift), zero);
        codes[i] = helium::smaller(helium::larger(v, lowest), highest);
      }
    };
    ints codes[2];
    for (auto left = static_cast<word>(count) / 4; left > 0; --left) {
      requantize(codes);
      helium::store_next(pixels[1], codes[1]);
      helium::store_next(pixels[0], codes[0]);
    }
    if (rarely((count & 3) != 0)) {
      requantize(codes);
      helium::store_first(pixels[1], codes[1], count & 3);
      helium::store_first(pixels[0], codes[0], count & 3);
    }
  }

 private:
  [[gnu::always_inline]] static ints load_run(const code* from) {
    ints run;
    asm volatile("vldrb.u8 %q0, [%1]" : "=w"(run) : "r"(from) : "memory");
    return run;
  }

  // One output of two pixels.
  [[gnu::always_inline]] static void add_held_run(word& a, word& b, ints first, ints second,
                                                  const mcu::aliasing_word*& weights) {
    asm volatile(
        "vldrb.u8 q0, [%[weights]], #16\n"
        "vmladava.s8 %[a], %q[first], q0\n"
        "vmladava.s8 %[b], %q[second], q0"
        : [a] "+&Te"(a), [b] "+&Te"(b), [weights] "+&r"(weights)
        : [first] "w"(first), [second] "w"(second)
        : "q0", "memory");
  }

  // `a` and `b` are the first output's sums.
  [[gnu::always_inline]] static void add_runs_to_pairs(word& a, word& b, word& c, word& d,
                                                       const code* first, const code* second,
                                                       word runs,
                                                       const mcu::aliasing_word*& weights) {
    asm volatile(
        "dls lr, %[runs]\n"
        "1: vldrb.u8 q0, [%[first]], #16\n"
        "vldrb.u8 q2, [%[weights]], #16\n"
        "vmladava.s8 %[a], q0, q2\n"
        "vldrb.u8 q1, [%[second]], #16\n"
        "vmladava.s8 %[b], q1, q2\n"
        "vldrb.u8 q2, [%[weights]], #16\n"
        "vmladava.s8 %[c], q0, q2\n"
        "vmladava.s8 %[d], q1, q2\n"
        "le lr, 1b"
        : [a] "+&Te"(a), [b] "+&Te"(b), [c] "+&Te"(c), [d] "+&Te"(d), [first] "+&r"(first),
          [second] "+&r"(second), [weights] "+&r"(weights)
        : [runs] "r"(runs)
        : "lr", "q0", "q1", "q2", "memory");
  }

  [[gnu::always_inline]] static void add_run_to_four(word& a, word& b, word& c, word& d,
                                                     const code*& in,
                                                     const mcu::aliasing_word*& weights) {
    asm volatile(
        "vldrb.u8 q0, [%[in]], #16\n"
        "vldrb.u8 q1, [%[weights]], #16\n"
        "vmladava.s8 %[a], q0, q1\n"
        "vldrb.u8 q1, [%[weights]], #16\n"
        "vmladava.s8 %[b], q0, q1\n"
        "vldrb.u8 q1, [%[weights]], #16\n"
        "vmladava.s8 %[c], q0, q1\n"
        "vldrb.u8 q1, [%[weights]], #16\n"
        "vmladava.s8 %[d], q0, q1"
        : [a] "+&Te"(a), [b] "+&Te"(b), [c] "+&Te"(c), [d] "+&Te"(d), [in] "+&r"(in),
          [weights] "+&r"(weights)
        :
        : "q0", "q1", "memory");
  }

  // It moves `in` on by `step`.
  [[gnu::always_inline]] static void add_tap(ints& even, ints& odd, const code*& in, index_t step,
                                             std::int32_t zero, const code*& weights) {
    asm volatile(
        "vldrb.s16 q0, [%[in]]\n"
        "add %[in], %[step]\n"
        "vsub.i16 q0, q0, %[zero]\n"
        "vldrb.s16 q1, [%[weights]], #8\n"
        "vmullb.s16 q2, q0, q1\n"
        "vadd.i32 %q[even], %q[even], q2\n"
        "vmullt.s16 q2, q0, q1\n"
        "vadd.i32 %q[odd], %q[odd], q2"
        : [even] "+w"(even), [odd] "+w"(odd), [in] "+&l"(in), [weights] "+&l"(weights)
        : [step] "r"(step), [zero] "r"(zero)
        : "q0", "q1", "q2", "memory");
  }
};

// NOLINTEND(readability-non-const-parameter)
}  // namespace opkiln::detail::inline OPKILN_FLAGS::firmware
#endif
