// The firmware kernels on arrays of any rank: a nest of plain loops, whose extents and steps are
// constants. They need no scratch and hardly any stack.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <ops/backend/cpu/firmware/helium_map.hpp>
#include <ops/backend/cpu/firmware/layer.hpp>
#include <ops/copy.hpp>
#include <ops/gather.hpp>
#include <ops/reduce.hpp>
#include <ops/resize.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::firmware {

template <std::size_t Arrays>
using cell = std::array<std::byte*, Arrays>;

template <class Dtype>
[[gnu::always_inline]] inline lane_element<Dtype> element_at(const std::byte* at) {
  using stored = std::conditional_t<std::is_same_v<Dtype, boolean>, std::uint8_t, storage_t<Dtype>>;
  return static_cast<lane_element<Dtype>>(*reinterpret_cast<const stored*>(at));
}

template <class Dtype, class Value>
[[gnu::always_inline]] inline void set_element(std::byte* at, Value value) {
  *reinterpret_cast<storage_t<Dtype>*>(at) =
      static_cast<storage_t<Dtype>>(static_cast<lane_element<Dtype>>(as_result<Dtype>(value)));
}

template <const auto& Walk, int Axis, std::size_t... Each>
[[gnu::always_inline]] inline void step_along(cell<sizeof...(Each)>& at, index_t count,
                                              std::index_sequence<Each...> /*arrays*/) {
  ((at[Each] += count * std::integral_constant<index_t, Walk.ref().step(Axis, Each)>::value), ...);
}

// Calls `visit` with each array's address of each cell of the axes from `Innermost` to `Axis`.
template <const auto& Walk, int Innermost = 0, int Axis = Walk.ref().rank - 1, std::size_t Arrays,
          class Visit>
[[gnu::always_inline]] inline void for_each_cell(cell<Arrays> at, const Visit& visit) {
  if constexpr (Axis < Innermost) {
    visit(at);
  } else {
    constexpr index_t extent = Walk.ref().extent(Axis);
#pragma GCC unroll 1
    for (index_t left = extent; left > 0; --left) {
      for_each_cell<Walk, Innermost, Axis - 1>(at, visit);
      step_along<Walk, Axis>(at, 1, std::make_index_sequence<Arrays>{});
    }
  }
}

// A specialisation has `run(cell)`, for the output and then the inputs.
template <class Operator, const auto& Spec, class Tiles>
struct array_loops {};

template <class Function, class Output, class... Inputs, const auto& Spec, class Tiles>
struct array_loops<map_op<Function, Output(Inputs...)>, Spec, Tiles> {
  using arrays = cell<1 + sizeof...(Inputs)>;
  static constexpr auto walk = Spec.walk;

  [[gnu::flatten]] static errc run(const arrays& first) {
    for_each_cell<walk, 1>(
        first, [](const arrays& at) { run_row(at, std::index_sequence_for<Inputs...>{}); });
    return errc::ok;
  }

 private:
  template <std::size_t... Input>
  [[gnu::always_inline]] static void run_row(arrays at, std::index_sequence<Input...> /*inputs*/) {
    constexpr std::make_index_sequence<1 + sizeof...(Inputs)> all{};
    index_t left = std::integral_constant<index_t, walk.ref().extent(0)>::value;
#ifdef __ARM_FEATURE_MVE
    if constexpr (Tiles::has_vectors && helium::has_lanes<Function> && is_dense<Output, 0> &&
                  (... && (is_dense<Inputs, Input + 1> || is_repeated<Inputs, Input + 1>))) {
#pragma GCC unroll 1
      for (; left >= 4; left -= 4) {
        const helium::ints inputs[]{next_lanes<Inputs, Input + 1>(at)...};
        auto* out = reinterpret_cast<storage_t<Output>*>(at[0]);
        helium::store_next(out, helium::on_lanes<Function>::of(inputs));
        at[0] = reinterpret_cast<std::byte*>(out);
      }
    }
#endif
#pragma GCC unroll 1
    for (; left > 0; --left, step_along<walk, 0>(at, 1, all))
      set_element<Output>(at[0], Function::apply(element_at<Inputs>(at[Input + 1])...));
  }

#ifdef __ARM_FEATURE_MVE
  template <class Dtype>
  static constexpr bool fits_lanes = mp::mp_contains<mp_list<i8, u8, i32>, Dtype>::value;
  template <class Dtype, int Array>
  static constexpr bool is_dense =
      fits_lanes<Dtype> && walk.ref().step(0, Array) == Dtype::info.bits / 8;
  template <class Dtype, int Array>
  static constexpr bool is_repeated = fits_lanes<Dtype> && walk.ref().step(0, Array) == 0;

  template <class Dtype, int Array>
  [[gnu::always_inline]] static helium::ints next_lanes(arrays& at) {
    if constexpr (is_repeated<Dtype, Array>) {
      return helium::ints{} + element_at<Dtype>(at[Array]);
    } else {
      const auto* from = reinterpret_cast<const storage_t<Dtype>*>(at[Array]);
      const helium::ints four = helium::load_next(from);
      at[Array] = reinterpret_cast<std::byte*>(const_cast<storage_t<Dtype>*>(from));
      return four;
    }
  }
#endif
};

template <class Tiles, index_t Bytes>
[[gnu::always_inline]] inline void copy_run(std::byte* to, const std::byte* from) {
  if constexpr (Bytes <= 8) {
    __builtin_memcpy(to, from, Bytes);
  } else {
    static constexpr byte_rows row{1, Bytes, 0, 0};
    Tiles::copy(reinterpret_cast<code*>(to), reinterpret_cast<const code*>(from), row);
  }
}

template <class Dtype, const auto& Spec, class Tiles>
struct array_loops<copy_op<Dtype>, Spec, Tiles> {
  static constexpr auto walk = Spec.walk;

  [[gnu::flatten]] static errc run(const cell<2>& first) {
    constexpr index_t element = Dtype::info.bits / 8;
    constexpr bool has_runs = walk.ref().step(0, 0) == element && walk.ref().step(0, 1) == element;
    constexpr index_t bytes = element * (has_runs ? walk.ref().extent(0) : 1);
    for_each_cell<walk, has_runs ? 1 : 0>(
        first, [](const cell<2>& at) { copy_run<Tiles, bytes>(at[0], at[1]); });
    return errc::ok;
  }
};

// Of integers alone: long sums of floats go by blocks, in the portable kernel.
template <reduction Kind, class Function, class Output, class Input, const auto& Spec, class Tiles>
  requires std::is_integral_v<std::remove_cvref_t<decltype(Function::apply(lane_element<Input>{}))>>
struct array_loops<reduce_op<Kind, Function, Output(Input)>, Spec, Tiles> {
  using computed = std::remove_cvref_t<decltype(Function::apply(lane_element<Input>{}))>;
  using term = std::conditional_t<std::is_same_v<computed, bool>, std::int32_t, computed>;
  static constexpr auto kept = Spec.kept;
  static constexpr auto reduced = Spec.reduced;

  [[gnu::flatten]] static errc run(const cell<2>& first) {
    for_each_cell<kept>(first, [](const cell<2>& at) { set_element<Output>(at[0], fold(at[1])); });
    return errc::ok;
  }

 private:
  static auto fold(std::byte* first) {
    constexpr bool adds = Kind == reduction::sum || Kind == reduction::mean;
    term folded = adds                         ? 0
                  : Kind == reduction::product ? 1
                  : seeks_largest(Kind)        ? lowest_value<term>
                                               : highest_value<term>;
    std::int32_t count = 0;
    std::int32_t place = 0;
    for_each_cell<reduced>(cell<1>{first}, [&](const cell<1>& at) {
      const auto x = static_cast<term>(Function::apply(element_at<Input>(at[0])));
      if constexpr (adds) {
        folded = fn::add<>::of(folded, x);
      } else if constexpr (Kind == reduction::product) {
        folded = fn::mul<>::of(folded, x);
      } else if (x == folded ? prefers_last(Kind) : (x > folded) == seeks_largest(Kind)) {
        folded = x;
        place = count;
      }
      ++count;
    });
    if constexpr (gives_index(Kind)) {
      return place;
    } else {
      constexpr auto terms = static_cast<term>(Kind == reduction::mean ? reduced.ref().cells() : 1);
      return static_cast<term>(folded / terms);
    }
  }
};

template <class Dtype, class Index, const auto& Spec, class Tiles>
struct array_loops<gather_op<Dtype, Index>, Spec, Tiles> {
  // As a lookup table does, it may write over its indices.
  static constexpr bool overwrites_indices =
      Spec.outer == 1 && Spec.entry_bytes == Index::info.bits / 8;

  static errc run(const cell<3>& arrays) {
    constexpr index_t entries = Spec.entries;
    constexpr index_t bytes = Spec.entry_bytes;
    constexpr index_t count = Spec.count;
    constexpr index_t outer = Spec.outer;
    const auto* const places = reinterpret_cast<const storage_t<Index>*>(arrays[2]);
    for (index_t i = 0; (Index::info.bits > 8 || entries < 256) && i < count; ++i) {
      const lane_element<Index> place = +places[i];
      if (place < -entries || place >= entries) return errc::index_out_of_range;
    }
    std::byte* to = arrays[0];
    const std::byte* table = arrays[1];
    for (index_t left = outer; left > 0; --left, table += entries * bytes) {
#pragma GCC unroll 1
      for (index_t i = 0; i < count; ++i, to += bytes) {
        const auto place = static_cast<index_t>(+places[i]);
        const index_t entry = entries == 256 ? place & 255 : place < 0 ? place + entries : place;
        copy_run<Tiles, bytes>(to, table + (entry * bytes));
      }
    }
    return errc::ok;
  }
};

// Without interpolation, and with places that fit 32 bits.
template <class Dtype, const auto& Spec, class Tiles>
  requires(!Spec.is_linear && Spec.down.step * Spec.down.outputs < (1 << 29) &&
           Spec.across.step * Spec.across.outputs < (1 << 29))
struct array_loops<resize_op<Dtype>, Spec, Tiles> {
  static errc run(const cell<2>& arrays) {
    constexpr resized_axis down = Spec.down;
    constexpr resized_axis across = Spec.across;
    constexpr index_t images = Spec.images;
    constexpr index_t pixel = Spec.channels * Dtype::info.bits / 8;
    std::byte* to = arrays[0];
    for (index_t n = 0; n < images; ++n) {
      for (index_t y = 0; y < down.outputs; ++y) {
        const std::byte* const row =
            arrays[1] + (((n * down.inputs) + source_of(down, y)) * across.inputs * pixel);
        for (index_t x = 0; x < across.outputs; ++x, to += pixel)
          copy_run<Tiles, pixel>(to, row + (source_of(across, x) * pixel));
      }
    }
    return errc::ok;
  }

 private:
  [[gnu::always_inline]] static index_t source_of(const resized_axis& axis, index_t output) {
    const index_t place =
        (output * static_cast<index_t>(axis.step)) + static_cast<index_t>(axis.start);
    return bounded(place / static_cast<index_t>(axis.unit), 0, axis.inputs - 1);
  }
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS::firmware
