// The firmware tiles on 32-bit words: with the paired products of Arm's DSP extension, or in plain
// C++. The sums of an output's two pixels lie side by side.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ops/backend/cpu/firmware/layer.hpp>
#include <ops/backend/cpu/firmware/word_products.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::firmware {

struct word_tiles {
  static constexpr index_t depthwise_channels = 4;
  static constexpr bool has_vectors = false;
  static constexpr bool widens_inputs = true;

  // A loop is unrolled as far as its sums divide. One pixel's runs are longer.
  static constexpr int runs_for(method way, index_t terms) {
    if (!mcu::has_pairs || terms % 8 != 0) return 1;
    return terms % 16 == 0 && way != method::one_pixel ? 4 : 2;
  }

  static constexpr index_t place_of_sum(index_t output, index_t pixel) {
    return (2 * output) + pixel;
  }

  // Each row's last word overlaps the one before.
  [[gnu::noinline]] static void copy(code* to, const code* from, const byte_rows& rows) {
    const auto [count, bytes, from_step, to_step] = rows;
    for (index_t left = count; left > 0; --left, from += from_step, to += to_step) {
      if (!mcu::has_unaligned_words || bytes < 4) {
        for (index_t i = 0; i < bytes; ++i) to[i] = mcu::held(from[i]);
        continue;
      }
      index_t i = 0;
      for (; i + 16 <= bytes; i += 16) {
#pragma GCC unroll 4
        for (int k = 0; k < 16; k += 4) mcu::copy_word(to + i + k, from + i + k);
      }
      for (; i + 4 <= bytes; i += 4) mcu::copy_word(to + i, from + i);
      if (i < bytes) mcu::copy_word(to + bytes - 4, from + bytes - 4);
    }
  }

  // Whole runs of aligned scratch.
  static void fill(code* to, code value, index_t terms) {
    const word four = in_each_byte(value);
    for (index_t i = 0; i < terms; i += 4)
      *reinterpret_cast<mcu::aliasing_word*>(to + i) = mcu::held(four);
  }

  [[gnu::always_inline]] static void keep_larger(code* to, const code* from, index_t count) {
    index_t i = 0;
    if constexpr (mcu::has_pairs) {
      for (; i + 4 <= count; i += 4) {
        const word four = mcu::larger_bytes(mcu::load_word(to + i), mcu::load_word(from + i));
        __builtin_memcpy(to + i, &four, 4);
      }
    }
    for (; i < count; ++i) to[i] = from[i] > to[i] ? from[i] : to[i];
  }

  // Paired products take, for each four terms, terms 0 and 2 of both pixels as int16, and then
  // terms 1 and 3. `pixels` become the two ends of those.
  [[gnu::always_inline]] static void stage(const code* (&pixels)[2], index_t terms,
                                           std::byte* scratch) {
    if constexpr (mcu::has_pairs) {
      auto* to = reinterpret_cast<mcu::aliasing_word*>(scratch);
      const code* first = pixels[0];
      const code* second = pixels[1];
      const code* const end = first + terms;
      do {
        const word a = mcu::load_word(first);
        const word b = mcu::load_word(second);
        mcu::store_two(to, mcu::widen_pair<0>(a), mcu::widen_pair<0>(b));
        mcu::store_two(to, mcu::widen_pair<1>(a), mcu::widen_pair<1>(b));
        second += 4;
      } while ((first += 4) != end);
      pixels[0] = reinterpret_cast<const code*>(scratch);
      pixels[1] = reinterpret_cast<const code*>(to);
    }
  }

  // Two pixels by two outputs, `Runs` runs in each turn of the loop. These two give the weights
  // that follow theirs.
  template <int Runs>
  [[gnu::noinline]] static const std::byte* multiply_pair(const std::byte* packed,
                                                          const code* const (&pixels)[2],
                                                          const pair_results& to, index_t outputs) {
    const auto* weights = reinterpret_cast<const mcu::aliasing_word*>(packed);
    auto* sums = reinterpret_cast<mcu::aliasing_word*>(to.sums);
    const code* const first = pixels[0];
    const code* const end = mcu::has_pairs ? pixels[1] : first + to.terms;
    const index_t apart = pixels[1] - first;
    const auto* const sums_end = sums + (2 * outputs);
    do {
      word a;
      word c;
      mcu::load_two(weights, a, c);
      word b = a;
      word d = c;
      const code* in = first;
      do {
#pragma GCC unroll 4
        for (int run = 0; run < Runs; ++run) add_run_to_pairs(a, b, c, d, in, apart, weights);
      } while (in != end);
      mcu::store_two(sums, a, b);
      mcu::store_two(sums, c, d);
    } while (sums < sums_end);
    return reinterpret_cast<const std::byte*>(weights);
  }

  // One pixel by four outputs.
  template <int Runs>
  [[gnu::noinline]] static const std::byte* multiply_pixel(const std::byte* packed,
                                                           const code* pixel,
                                                           const pair_results& to,
                                                           index_t outputs) {
    const auto* weights = reinterpret_cast<const mcu::aliasing_word*>(packed);
    auto* sums = reinterpret_cast<mcu::aliasing_word*>(to.sums);
    const code* const end = pixel + to.terms;
    const auto* const sums_end = sums + (2 * outputs);
    do {
      word four[4];
      mcu::load_two(weights, four[0], four[1]);
      mcu::load_two(weights, four[2], four[3]);
      const code* in = pixel;
      do {
#pragma GCC unroll 4
        for (int run = 0; run < Runs; ++run) add_run_to_four(four, in, weights);
      } while (in != end);
#pragma GCC unroll 4
      for (const word sum : four) mcu::store_two(sums, sum, sum);
    } while (sums < sums_end);
    return reinterpret_cast<const std::byte*>(weights);
  }

  // `Columns` is 0 for any number.
  template <int Columns>
  [[gnu::noinline]] static void sum_windows(const window_steps& steps, const inner_window& window,
                                            const depthwise_chunk& chunk, std::int32_t* sums) {
    const word offsets = mcu::pair_of(-steps.zero, -steps.zero);
    const index_t step = steps.column;
    const std::byte* tile = chunk.tile;
    const code* first = window.first + chunk.first;
    const std::int32_t* const end = sums + (2 * chunk.count);
    do {
      const auto* weights = reinterpret_cast<const mcu::aliasing_word*>(tile);
      word four[]{weights[0], weights[1], weights[2], weights[3]};
      weights += 4 + window.first_tap;
      const code* row = first;
      for (index_t left = window.rows; left > 0; --left, row += steps.row) {
        if constexpr (Columns > 0) {
#pragma GCC unroll 8
          for (int x = 0; x < Columns; ++x)
            add_tap_to_four(four, row + (x * step), offsets, weights);
        } else {
          const code* in = row;
          for (const auto* const last = weights + window.columns; weights != last; in += step)
            add_tap_to_four(four, in, offsets, weights);
          weights += steps.row_taps - window.columns;
        }
      }
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) sums[2 * i] = static_cast<std::int32_t>(four[i]);
      tile += steps.tile_bytes;
      first += 4;
    } while ((sums += 8) != end);
  }

  // TensorFlow Lite's two roundings, for a multiplier below 1/2. Twice its mantissa is 2^32 more
  // than `doubled`. The shift stops one bit short, so that the zero point can bring the half that
  // rounds it. Without `HasNegatives`, all that is negative ends as the lowest code anyway.
  template <bool HasNegatives>
  [[gnu::always_inline]] static std::int32_t requantize(std::int32_t sum, std::int32_t doubled,
                                                        std::int32_t shift, std::int32_t offset) {
    std::int32_t high = mcu::add_high_product(sum, sum, doubled);
    if (HasNegatives) high += high >> 31;
    return mcu::half_sum_as_code(high >> shift, offset);
  }

  template <bool HasNegatives, bool Clamps>
  static void finish(const pair_results& to, index_t first, index_t count) {
    const std::int32_t offset = (2 * to.zero) + 1;
    const std::int32_t lowest = to.lowest;
    const std::int32_t highest = to.highest;
    const auto* sums = reinterpret_cast<const mcu::aliasing_word*>(to.sums);
    const std::int32_t* multipliers = to.multipliers + (first & to.output_mask);
    const std::int8_t* shifts = to.shifts + (first & to.output_mask);
    code* pixels[]{to.pixels[0] + first, to.pixels[1] + first};
    const std::int8_t* const end = shifts + count;
    do {
      word both[2];
      mcu::load_two(sums, both[0], both[1]);
      const std::int32_t doubled = *multipliers++;
      const std::int32_t shift = +*shifts++;
#pragma GCC unroll 2
      for (int i = 0; i < 2; ++i) {
        const std::int32_t made =
            requantize<HasNegatives>(static_cast<std::int32_t>(both[i]), doubled, shift, offset);
        *pixels[i]++ = static_cast<code>(Clamps ? bounded(made, lowest, highest) : made);
      }
    } while (shifts != end);
  }
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS::firmware
