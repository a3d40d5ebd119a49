// Layouts of activations. Each is described once, as an axis order and a channel block; all
// indexing derives from that.
#pragma once

#include <boost/mp11/list.hpp>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <ops/detail/base/hash.hpp>
#include <ops/shape.hpp>

namespace opkiln {

/// The `info` of a layout's tag. A tag of one's own works on the CPU and the reference:
///
///     struct nhcw { static constexpr ops::layout_description info{"nhcw", "nhcw", 1}; };
struct layout_description {
  const char* name;        ///< Tells layouts apart, so no two may share it.
  std::string_view order;  ///< Outermost axis first. 'c' counts channel blocks.
  int block;               ///< Channels kept together inside the last axis: 1, 4, 8, 16 or 64.
  std::uint32_t id;

  // nvcc cannot evaluate this as an aggregate.
  constexpr layout_description(const char* own_name, std::string_view axes, int channels = 1)
      : name(own_name), order(axes), block(channels), id(detail::hash_name(own_name)) {}
};

/// (N, C, H, W): planar.
struct nchw {
  static constexpr layout_description info{"nchw", "nchw"};
};
/// (N, H, W, C): interleaved, as images are.
struct nhwc {
  static constexpr layout_description info{"nhwc", "nhwc"};
};
/// (N, C/4, H, W, 4).
struct nchw44 {
  static constexpr layout_description info{"nchw44", "nchw", 4};
};
/// (N, H, C/4, W, 4).
struct nhwcd4 {
  static constexpr layout_description info{"nhwcd4", "nhcw", 4};
};
/// (N, C/8, H, W, 8).
struct nchw88 {
  static constexpr layout_description info{"nchw88", "nchw", 8};
};
/// (N, C/16, H, W, 16).
struct nchw16c {
  static constexpr layout_description info{"nchw16c", "nchw", 16};
};
/// (N, C/64, H, W, 64).
struct nchw64 {
  static constexpr layout_description info{"nchw64", "nchw", 64};
};
/// (C/4, H, W, N, 4).
struct chwn4 {
  static constexpr layout_description info{"chwn4", "chwn", 4};
};

/// MegDNN's other names for the bytes of `nchw44`. What differs there is the filter, which here
/// carries a format of its own.
using nchw4 = nchw44;
using nchw44_dot = nchw44;

/// Every built-in layout.
using all_layouts =
    boost::mp11::mp_list<nchw, nhwc, nchw44, nhwcd4, nchw88, nchw16c, nchw64, chwn4>;

/// True for the names of layouts.
template <class Tag>
concept layout_tag = std::same_as<decltype(Tag::info), const layout_description>;

/// A layout as a value: `ops::layout order = ops::nhwc{};`.
class layout {
 public:
  OPKILN_BY_FLAGS constexpr layout() = default;
  template <layout_tag Tag>
  OPKILN_BY_FLAGS constexpr layout(Tag /*tag*/) : info_(&Tag::info) {}

  [[nodiscard]] constexpr const char* name() const { return info_->name; }
  /// The axes 'n', 'c', 'h' and 'w', outermost first. The channel block lies inside them all.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::string_view order() const { return info_->order; }
  [[nodiscard]] constexpr int block() const { return info_->block; }
  /// True when all of a pixel's channels are adjacent, and not in blocks.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr bool is_channels_last() const {
    return order().back() == 'c' && block() == 1;
  }
  /// A number that is the same in every program and release.
  [[nodiscard]] constexpr std::uint32_t id() const { return info_->id; }

  /// Strides without gaps. With 4-bit elements, the innermost axis is padded to whole bytes.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr strides dense_strides(const shape& size,
                                                                int element_bits = 8) const {
    return arrange(size, element_bits).steps;
  }
  /// The same, except that rows lie this far apart.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr strides padded_strides(const shape& size, row_stride row,
                                                                 int element_bits = 8) const {
    return arrange(size, element_bits, &row).steps;
  }
  /// Elements in a tensor without gaps, the padding of its last channel block included.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::size_t dense_elements(const shape& size,
                                                                     int element_bits = 8) const {
    return arrange(size, element_bits).elements;
  }

  OPKILN_BY_FLAGS friend constexpr bool operator==(layout a, layout b) { return a.id() == b.id(); }

 private:
  struct arrangement {
    strides steps{};
    std::size_t elements;
  };

  // Unsigned, so that an absurd shape wraps here and is refused where the view is checked.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr arrangement arrange(
      const shape& size, int element_bits, const row_stride* row = nullptr) const {
    const auto lanes = static_cast<std::size_t>(block());
    arrangement dense{{}, lanes};
    // NOLINTNEXTLINE(modernize-loop-convert): <ranges> is slow to compile
    for (auto axis = order().rbegin(); axis != order().rend(); ++axis) {
      index_t& step = *axis == 'n'   ? dense.steps.batch
                      : *axis == 'c' ? dense.steps.plane
                      : *axis == 'h' ? dense.steps.row
                                     : dense.steps.pixel;
      if (row != nullptr && *axis == 'h') dense.elements = static_cast<std::size_t>(row->elements);
      step = static_cast<index_t>(dense.elements);
      dense.elements *= *axis == 'n'   ? static_cast<std::size_t>(size.n)
                        : *axis == 'c' ? (static_cast<std::size_t>(size.c) + lanes - 1) / lanes
                        : *axis == 'h' ? static_cast<std::size_t>(size.h)
                                       : static_cast<std::size_t>(size.w);
      if (element_bits == 4) dense.elements += dense.elements % 2;
    }
    return dense;
  }

  const layout_description* info_ = &nchw::info;
};

}  // namespace opkiln
