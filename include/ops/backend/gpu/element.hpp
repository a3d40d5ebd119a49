// Elements on the device: converting them, and moving them in quads.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include <ops/backend/gpu/vocabulary.hpp>
#include <ops/detail/core/integer.hpp>
#include <ops/dtype.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class To, class From>
OPKILN_DEVICE To same_bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

OPKILN_DEVICE float widen(float value) { return value; }
OPKILN_DEVICE void narrow(float value, float& same) { same = value; }

template <class Element>
OPKILN_DEVICE quad<float> widen(const quad<Element>& four) {
  return {{widen(four[0]), widen(four[1]), widen(four[2]), widen(four[3])}};
}

template <class Element>
OPKILN_DEVICE Element narrowed(float value) {
  Element element;
  narrow(value, element);
  return element;
}
template <class Element>
OPKILN_DEVICE quad<Element> narrowed(const quad<float>& four) {
  return {{narrowed<Element>(four[0]), narrowed<Element>(four[1]), narrowed<Element>(four[2]),
           narrowed<Element>(four[3])}};
}

template <class Element>
OPKILN_DEVICE quad<Element> repeated(Element one) {
  return {{one, one, one, one}};
}

// The codes of an integer dtype, less their zero point.
struct code_range {
  float lowest = 0;
  float highest = 0;
  std::int32_t zero_point = 0;

  code_range() = default;
  code_range(dtype type, std::int32_t zero)
      : lowest(static_cast<float>(type.lowest() - zero)),
        highest(type.bits() == 32 ? 2147483520.0F : static_cast<float>(type.highest() - zero)),
        zero_point(zero) {}

  // NaN gives the lowest.
  [[nodiscard]] OPKILN_DEVICE std::int32_t saturate(float whole) const {
    return static_cast<std::int32_t>(fminf(fmaxf(whole, lowest), highest)) + zero_point;
  }
};

OPKILN_HOST_DEVICE inline int misalignment(const void* address, int bytes) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) & (bytes - 1U));
}

// In shared memory, at a multiple of 16 bytes.
template <class Word>
OPKILN_DEVICE quad<Word> staged_quad(const Word* first) {
  word_vector<4> all;
  read_shared(first, all);
  return same_bits_as<quad<Word>>(all);
}
template <class Word>
OPKILN_DEVICE void stage_quad(Word* first, const quad<Word>& four) {
  write_shared(first, same_bits_as<word_vector<4>>(four));
}

// These and the following are for global memory. A unit lies at a multiple of its size.
template <class Unit>
OPKILN_DEVICE Unit load_unit(const void* first) {
  if constexpr (sizeof(Unit) < 4) {
    return *static_cast<const Unit*>(first);
  } else {
    word_vector<sizeof(Unit) / 4> all;
    read_global(first, all);
    return same_bits_as<Unit>(all);
  }
}
template <class Element>
OPKILN_DEVICE quad<Element> load_quad(const Element* first) {
  return load_unit<quad<Element>>(first);
}
template <class Element>
OPKILN_DEVICE void store_quad(Element* first, const quad<Element>& four) {
  write_global(first, same_bits_as<word_vector<sizeof(Element)>>(four));
}

template <class Element>
OPKILN_DEVICE bool is_whole_quad(const Element* first, index_t step, int count) {
  return step == 1 && count == 4 && misalignment(first, sizeof(quad<Element>)) == 0;
}

// Up to four elements that are `step` apart, in one access where they allow it. The rest are zero.
template <class Element>
OPKILN_DEVICE quad<Element> load_some(const Element* first, index_t step, int count) {
  if (is_whole_quad(first, step, count)) return load_quad(first);
  quad<Element> four{};
  OPKILN_UNROLL
  for (int i = 0; i < 4; ++i) {
    if (i < count) four[i] = first[i * step];
  }
  return four;
}

template <class Element>
OPKILN_DEVICE void store_some(Element* first, index_t step, int count, const quad<Element>& four) {
  if (is_whole_quad(first, step, count)) return store_quad(first, four);
  OPKILN_UNROLL
  for (int i = 0; i < 4; ++i) {
    if (i < count) first[i * step] = four[i];
  }
}

// How much of a quad lies before the end of an axis.
OPKILN_DEVICE int lanes_left(index_t remaining) {
  return static_cast<int>(bounded(remaining, 0, 4));
}

// The four bytes that start at byte `first` of a line of words. `first` folds to a constant.
template <int Words>
OPKILN_DEVICE word bytes_from(const word (&line)[Words], int first) {
  const int held = first / 4;
  if (first % 4 == 0) return line[held];
  return permute_bytes(line[held], line[held + 1 < Words ? held + 1 : held],
                       0x3210U + (0x1111U * (first % 4)));
}

// Byte j of word i becomes byte i of word j.
OPKILN_DEVICE quad<word> transpose_bytes(const quad<word>& in) {
  const word low01 = permute_bytes(in[0], in[1], 0x5140);
  const word high01 = permute_bytes(in[0], in[1], 0x7362);
  const word low23 = permute_bytes(in[2], in[3], 0x5140);
  const word high23 = permute_bytes(in[2], in[3], 0x7362);
  return {{permute_bytes(low01, low23, 0x5410), permute_bytes(low01, low23, 0x7632),
           permute_bytes(high01, high23, 0x5410), permute_bytes(high01, high23, 0x7632)}};
}

}  // namespace opkiln::detail::OPKILN_GPU
