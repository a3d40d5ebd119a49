// The pack that detail/math/value.hpp describes, and its loads and stores.

// Outside any template, where nvcc cannot choose between vectors.
inline floats lanes_where(ints chosen, floats a, floats b) { return chosen != 0 ? a : b; }

// A truth value is a lane of all ones, or of none.
template <class Element>
struct pack : lanewise::pack_base {
  static constexpr bool is_mask = std::is_same_v<Element, bool>;
  static constexpr bool is_float = std::is_same_v<Element, float>;
  using element = Element;
  using lane = std::conditional_t<is_mask, std::int32_t, Element>;
  using vector = typename vector_with<lane, lanes * sizeof(lane)>::type;
  template <class Other>
  using with = pack<Other>;

  vector raw;

  pack() = default;
  // Subtracting 0 repeats a value and keeps the sign of a zero.
  pack(Element value) : raw(static_cast<lane>(is_mask ? -value : value) - vector{}) {}
  pack(const vector& lanes_given) : raw(lanes_given) {}
  // Not trivial, so that a pack is passed by address whatever the caller's instruction set.
  pack(const pack& other) : raw(other.raw) {}  // NOLINT(modernize-use-equals-default)
  // NOLINTNEXTLINE(modernize-use-equals-default, *-self-assignment): it would be baseline code.
  pack& operator=(const pack& other) {
    raw = other.raw;
    return *this;
  }

  template <class Other>
  [[nodiscard]] pack<Other> to() const {
    pack<Other> result;
    result.raw = __builtin_convertvector(raw, typename pack<Other>::vector);
    return result;
  }

  [[nodiscard]] pack<bool> is_below(const pack& b) const {
    return __builtin_convertvector(raw < b.raw, ints);
  }
  [[nodiscard]] pack<bool> is_at_most(const pack& b) const {
    return __builtin_convertvector(raw <= b.raw, ints);
  }
  [[nodiscard]] pack<bool> equals(const pack& b) const {
    return __builtin_convertvector(raw == b.raw, ints);
  }
  [[nodiscard]] pack where(const pack<bool>& chosen, const pack& otherwise) const {
    pack result;
    if constexpr (sizeof(lane) == 4) {
      result.raw = as<vector>(lanes_where(chosen.raw, as<floats>(raw), as<floats>(otherwise.raw)));
    } else {
      const auto wide = chosen.template to<Element>();
      result.raw = (raw & wide.raw) | (otherwise.raw & ~wide.raw);
    }
    return result;
  }

  [[nodiscard]] pack smaller(const pack& b) const {
    if constexpr (is_float) {
      return min(raw, b.raw);
    } else {
      return where(is_below(b), b);
    }
  }
  [[nodiscard]] pack larger(const pack& b) const {
    if constexpr (is_float) {
      return max(raw, b.raw);
    } else {
      return where(b.is_below(*this), b);
    }
  }

  [[nodiscard]] pack times(const pack& b) const {
    pack result;
    result.raw = raw * b.raw;
    if constexpr (is_float) result.raw = pinned(result.raw);
    return result;
  }
  [[nodiscard]] pack times_plus(const pack& b, const pack& c) const {
    return multiply_add(raw, b.raw, c.raw);
  }
  [[nodiscard]] pack root() const { return square_root(raw); }
  [[nodiscard]] pack<std::int32_t> nearest_integer() const { return round_to_ints(raw); }
  [[nodiscard]] pack doubled_high_times(const pack& b) const {
    return doubled_high_product(raw, b.raw);
  }

  // Lane i of the result is lane `from[i]`.
  [[nodiscard]] pack permuted(ints from) const {
    pack result = *this;
    if constexpr (sizeof(lane) == 4) {
      result.raw = as<vector>(permute(as<floats>(raw), from));
    } else {
      for (int i = 0; i < lanes; ++i) result.raw[i] = raw[from[i]];
    }
    return result;
  }
  [[nodiscard]] pack exchanged(int apart) const { return permuted(lane_numbers() ^ apart); }
};

template <class Dtype>
using pack_of = pack<lane_element<Dtype>>;

template <class Dtype>
inline constexpr index_t bytes_of = Dtype::info.bits / 8;

// What loads and stores take a dtype's elements for.
template <class Dtype>
using stored_as =
    std::conditional_t<std::is_same_v<Dtype, boolean>, std::uint8_t, storage_t<Dtype>>;

// The first `count` lanes. The others are 0, and their memory is not touched.
template <class Dtype>
inline pack_of<Dtype> read_lanes(const std::byte* from, index_t count = lanes) {
  pack_of<Dtype> v{};
  if constexpr (bytes_of<Dtype> == 8) {
    v = 0;
    if (count == lanes) {
      std::memcpy(&v.raw, from, sizeof v.raw);
    } else {
      std::memcpy(&v.raw, from, static_cast<std::size_t>(8 * count));
    }
  } else {
    const auto* const first = reinterpret_cast<const stored_as<Dtype>*>(from);
    v.raw = count == lanes ? load(first) : load_first(first, count);
    if constexpr (v.is_mask) v.raw = v.raw != 0;
  }
  return v;
}

template <class Dtype>
inline pack_of<Dtype> read_repeated(const std::byte* from) {
  return static_cast<lane_element<Dtype>>(load_as<stored_as<Dtype>>(from));
}

template <class Dtype>
inline void write_lanes(std::byte* to, const pack_of<Dtype>& v, index_t count = lanes) {
  if constexpr (bytes_of<Dtype> == 8) {
    if (count == lanes) {
      std::memcpy(to, &v.raw, sizeof v.raw);
    } else {
      std::memcpy(to, &v.raw, static_cast<std::size_t>(8 * count));
    }
  } else {
    auto* const first = reinterpret_cast<stored_as<Dtype>*>(to);
    auto raw = v.raw;
    if constexpr (std::is_same_v<Dtype, boolean>) raw = -raw;
    count == lanes ? store(first, raw) : store_first(first, raw, count);
  }
}

// The same two for elements that lie `step` bytes apart.
template <class Dtype>
inline pack_of<Dtype> read_apart(const std::byte* from, index_t step, index_t count) {
  if (step == bytes_of<Dtype>) return read_lanes<Dtype>(from, count);
  std::byte staged[lanes * bytes_of<Dtype>]{};
  for (index_t i = 0; i < count; ++i)
    std::memcpy(staged + (i * bytes_of<Dtype>), from + (i * step), bytes_of<Dtype>);
  return read_lanes<Dtype>(staged);
}
template <class Dtype>
inline void write_apart(std::byte* to, index_t step, const pack_of<Dtype>& v, index_t count) {
  if (step == bytes_of<Dtype>) return write_lanes<Dtype>(to, v, count);
  std::byte staged[lanes * bytes_of<Dtype>];
  write_lanes<Dtype>(staged, v);
  for (index_t i = 0; i < count; ++i)
    std::memcpy(to + (i * step), staged + (i * bytes_of<Dtype>), bytes_of<Dtype>);
}

inline float sum_of_lanes(floats v) {
  for (int apart = 1; apart < lanes; apart *= 2) v += permute(v, lane_numbers() ^ apart);
  return v[0];
}

// `rows` rows of `count` elements of `bytes` each, between any steps.
struct element_block {
  std::byte* data;
  index_t element_step;
  index_t row_step;
};

[[gnu::noinline]] inline void copy_block(element_block from, element_block to, index_t bytes,
                                         index_t count, index_t rows) {
  if (from.element_step == bytes && to.element_step == bytes)
    return copy_runs({from.data, from.row_step}, {to.data, to.row_step}, count * bytes, rows);
  const bool goes_down = rows > count;
  for (index_t i = 0; i < (goes_down ? count : rows); ++i) {
    const auto line = [&](const element_block& side) -> strided {
      return {side.data + (i * (goes_down ? side.element_step : side.row_step)),
              goes_down ? side.row_step : side.element_step};
    };
    copy_runs(line(from), line(to), bytes, goes_down ? rows : count);
  }
}
