// conv1x1 on a microcontroller. Two pixels are widened to int16 in scratch, and each word of
// weights is read from the plain filter once for both.
#pragma once

#include <cstdint>

#include <ops/backend/cpu/mcu/finish.hpp>
#include <ops/conv1x1.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::mcu {

// Four inputs of both pixels, paired as `widen_pair` pairs the weights: 0 with 2, and 1 with 3.
struct staged_quad {
  word even[2];
  word odd[2];
};

inline void stage_pixel(const conv_call& call, const place& at, interval channels,
                        staged_quad* quads, int slot) {
  const conv_geometry& g = call.spec->geometry;
  const std::int32_t zero_point = call.spec->quantization.src.zero_point;
  const place read{at.n, (at.y * g.stride.h) - g.pad.top, (at.x * g.stride.w) - g.pad.left};
  const bool inside =
      interval{0, g.input.h}.contains(read.y) && interval{0, g.input.w}.contains(read.x);
  const std::int8_t* const pixel = inside ? code_at(call.src, read, 0) : nullptr;
  const word offsets = pair_of(-zero_point, -zero_point);
  for (index_t c = channels.first; c < channels.last; c += 4, ++quads) {
    word codes = in_each_byte(zero_point);
    if (inside && call.src.channels_last && c + 4 <= channels.last) {
      codes = load_word(pixel + c);
    } else if (inside) {
      for (index_t i = lesser(c + 4, channels.last); i-- > c;)
        codes = (codes << 8) | static_cast<std::uint8_t>(pixel[call.src.channel_offset(i)]);
    }
    quads->even[slot] = widen_pair<0>(codes, offsets);
    quads->odd[slot] = widen_pair<1>(codes, offsets);
  }
}

// Adds the products of `count` quads to two outputs of both pixels. `sums` has those of the first
// pixel first, and the second output's weights lie `apart` from the first's.
[[gnu::noinline]] inline void multiply_quads(word (&sums)[4], const staged_quad* quads,
                                             index_t count, const std::int8_t* weights,
                                             index_t apart) {
  word a = sums[0];
  word b = sums[1];
  word c = sums[2];
  word d = sums[3];
  const staged_quad* const end = quads + count;
  do {
    const word first = load_word(weights);
    const word second = load_word(weights + apart);
    weights += 4;
    const auto add = [&](const word(&inputs)[2], word low, word high)
                         __attribute__((always_inline)) {
                           a = dot_pair(a, inputs[0], low);
                           b = dot_pair(b, inputs[0], high);
                           c = dot_pair(c, inputs[1], low);
                           d = dot_pair(d, inputs[1], high);
                         };
    add(quads->even, widen_pair<0>(first), widen_pair<0>(second));
    add(quads->odd, widen_pair<1>(first), widen_pair<1>(second));
  } while (++quads != end);
  sums[0] = a;
  sums[1] = b;
  sums[2] = c;
  sums[3] = d;
}

// Outputs `output` and `output + other`. Weights that are not adjacent are gathered.
inline void sum_outputs(const conv_call& call, const staged_quad* quads, index_t output,
                        index_t other, word (&sums)[4]) {
  const index_t inputs = call.spec->filter.inputs;
  const index_t row = order_of(call).row_of_adjacent_inputs();
  const index_t whole = row != 0 ? inputs / 4 : 0;
  if (whole > 0) {
    multiply_quads(sums, quads, whole,
                   reinterpret_cast<const std::int8_t*>(call.filter) + (output * row), other * row);
  }
  for (index_t q = whole; 4 * q < inputs; ++q) {
    std::int8_t gathered[8];
    for (index_t i = 0; i < 8; ++i) {
      gathered[i] = static_cast<std::int8_t>(
          weight_at(call, output + (i / 4 * other), lesser((4 * q) + (i % 4), inputs - 1), 0));
    }
    multiply_quads(sums, quads + q, 1, gathered, 4);
  }
}

template <bool UsesFloats>
status run_conv1x1(const conv_call& call) {
  const index_t inputs = call.spec->filter.inputs;
  const index_t outputs = call.spec->geometry.group_outputs();
  auto* const quads = reinterpret_cast<staged_quad*>(call.workers.shared);
  place next{};
  for (bool goes_on = true; goes_on;) {
    // An odd pixel at the end is both.
    place both[2]{next, next};
    goes_on = advance(next, call.dst.size);
    if (goes_on) {
      both[1] = next;
      goes_on = advance(next, call.dst.size);
    }
    for (index_t c = 0, o = 0; c < call.src.size.c; c += inputs) {
      for (int i = 0; i < 2; ++i) stage_pixel(call, both[i], {c, c + inputs}, quads, i);
      for (const index_t end = o + outputs; o < end;) {
        const index_t count = lesser(end - o, 2);
        word sums[4]{};
        sum_outputs(call, quads, o, count - 1, sums);
        for (int i = 0; i < 2; ++i) finish<UsesFloats>(call, both[i], {o, o + count}, &sums[2 * i]);
        o += count;
      }
    }
  }
  return {};
}

template <has_own_kernel Config>
constexpr only_schedule choose(target /*isa*/, conv1x1_op /*operator*/, Config /*kernel*/,
                               const conv_call& /*call*/) {
  return {};
}

template <has_own_kernel Config>
constexpr void prepare(target /*isa*/, conv1x1_op /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  describe_weights<Config>(spec);
  // It runs on the calling thread, so its scratch is the shared part of the workspace.
  spec.workspace.shared =
      round_up(divide_up(spec.filter.inputs, 4) * index_t{sizeof(staged_quad)}, cache_line);
  spec.run = &run_conv1x1<!needs_no_floats<Config>>;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::mcu
