// Moving more than a quad at a time: halves and bytes reach the widest access, of 16 bytes.
#pragma once

#include <ops/backend/gpu/element.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Element>
inline constexpr int per_vector = 16 / static_cast<int>(sizeof(Element));

template <class Element, int Count>
struct lanes {
  Element each[Count];

  OPKILN_HOST_DEVICE Element& operator[](int i) { return each[i]; }
  OPKILN_HOST_DEVICE const Element& operator[](int i) const { return each[i]; }
};

// Something of 4, 8 or a multiple of 16 bytes, as the accesses that move it.
template <class Whole>
struct accesses_of {
  static constexpr int bytes = sizeof(Whole) < 16 ? sizeof(Whole) : 16;
  word_vector<bytes / 4> each[sizeof(Whole) / bytes];
};

template <class Whole>
OPKILN_DEVICE Whole load_whole(const void* first) {
  accesses_of<Whole> all;
  OPKILN_UNROLL
  for (int i = 0; i < int{sizeof(Whole)} / accesses_of<Whole>::bytes; ++i)
    read_global(static_cast<const char*>(first) + (16 * i), all.each[i]);
  return same_bits_as<Whole>(all);
}
template <class Whole>
OPKILN_DEVICE void store_whole(void* first, const Whole& whole) {
  const auto all = same_bits_as<accesses_of<Whole>>(whole);
  OPKILN_UNROLL
  for (int i = 0; i < int{sizeof(Whole)} / accesses_of<Whole>::bytes; ++i)
    write_global(static_cast<char*>(first) + (16 * i), all.each[i]);
}

template <int Count, class Element>
OPKILN_DEVICE bool are_whole_lanes(const Element* first, index_t step, int count) {
  return step == 1 && count == Count &&
         misalignment(first, accesses_of<lanes<Element, Count>>::bytes) == 0;
}

// Up to `Count` elements that are `step` apart. The other lanes repeat the first.
template <int Count, class Element>
OPKILN_DEVICE lanes<Element, Count> load_lanes(const Element* first, index_t step, int count) {
  if (are_whole_lanes<Count>(first, step, count)) return load_whole<lanes<Element, Count>>(first);
  lanes<Element, Count> all;
  all[0] = *first;
  OPKILN_UNROLL
  for (int i = 1; i < Count; ++i) all[i] = step != 0 && i < count ? first[i * step] : all[0];
  return all;
}

template <int Count, class Element>
OPKILN_DEVICE void store_lanes(Element* first, index_t step, int count,
                               const lanes<Element, Count>& all) {
  if (are_whole_lanes<Count>(first, step, count)) return store_whole(first, all);
  OPKILN_UNROLL
  for (int i = 0; i < Count; ++i) {
    if (i < count) first[i * step] = all[i];
  }
}

}  // namespace opkiln::detail::OPKILN_GPU
