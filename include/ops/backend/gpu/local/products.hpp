// The local layer and its gradients as one small product for each site. Windows are gathered
// straight into shared memory, and the filter is read once, where it lies.
#pragma once

#include <ops/backend/gpu/local/window.hpp>

namespace opkiln::detail::OPKILN_GPU {

struct site_entry : site {
  index_t first_depth;
  index_t last_depth;
  index_t stored_columns;
};

// What the forward layer and the data gradient share: rows are images, columns a group's channels.
template <class Element, class Epilogue>
struct images_by_channels {
  using element = Element;
  using entry = site_entry;

  product_outputs<Element, Element, Epilogue> outputs;
  site_grid sites;
  index_t image_step;
  index_t rows;
  index_t columns;
  index_t entries;
  result_order order;

  explicit images_by_channels(const conv_call& call)
      : outputs(call, false),
        sites(call.dst.size, call.spec->geometry.groups),
        image_step(call.src.step.batch),
        rows(call.dst.size.n),
        columns(outputs.group_channels),
        entries(sites.count),
        order(outputs.order) {}

  [[nodiscard]] OPKILN_DEVICE entry entry_of_depth(index_t index, index_t depth) const {
    const site at = sites.at(index);
    return {at, 0, depth, outputs.stored_columns(at.group)};
  }
  [[nodiscard]] OPKILN_DEVICE index_t a_row(const entry& /*own*/, index_t n) const {
    return n * image_step;
  }
  [[nodiscard]] OPKILN_DEVICE index_t result_row(const entry& own, index_t n) const {
    return outputs.finish.dst.pixel_offset(n, own.y, own.x);
  }
  OPKILN_DEVICE void store(const entry& own, const result_strand<float>& done) const {
    outputs.store(own.group, done, [&](index_t n) { return place{n, 0, own.y, own.x}; });
  }
};

template <class Element, class Epilogue>
struct local_product : images_by_channels<Element, Epilogue> {
  local_window<Element> window;
  factor<Element> a;
  factor<Element> b;

  explicit local_product(const conv_call& call)
      : images_by_channels<Element, Epilogue>(call),
        window(*call.spec, call.src, true),
        a(call.src.data, {.depth = aligned_group_channels(call.src, window.inputs.size(), 16)}),
        b(call.filter, {1, aligned_outputs<Element>(call.filter, window.outputs, 4), true}) {}

  [[nodiscard]] index_t longest_sum() const { return window.size(); }
  [[nodiscard]] OPKILN_DEVICE site_entry entry_at(index_t index) const {
    return this->entry_of_depth(index, window.size());
  }
  [[nodiscard]] OPKILN_DEVICE index_t a_depth(const site& own, index_t i) const {
    return window.input_offset(own, i);
  }
  [[nodiscard]] OPKILN_DEVICE static index_t b_row(const site& /*own*/, index_t output) {
    return output;
  }
  [[nodiscard]] OPKILN_DEVICE index_t b_depth(const site& own, index_t i) const {
    return window.weight_offset(own, i);
  }
};

// The depth is the outputs of each forward window that covers the site.
template <class Element>
struct local_data_product : images_by_channels<Element, void> {
  static constexpr bool needs_more_registers = true;  // Else halves spill on sm_87.

  // The windows that may cover a pixel, along one axis.
  struct coverage {
    divider stride;
    divider windows;
    index_t pad;
    index_t taps;
    index_t outputs;

    coverage(index_t step, index_t before, index_t window, index_t extent)
        : stride(step),
          windows(divide_up(window, step)),
          pad(before),
          taps(window),
          outputs(extent) {}

    // Those among them that exist, counting back from the last that starts at or before it.
    [[nodiscard]] OPKILN_DEVICE interval existing(index_t pixel) const {
      const index_t latest = stride.quotient(pixel + pad);
      const index_t last = lesser(latest + 1, windows.size());
      return {bounded(latest + 1 - outputs, 0, last), last};
    }

    // Takes its own coordinate from `rest`.
    OPKILN_DEVICE bool find(index_t pixel, index_t& rest, index_t& output, index_t& tap) const {
      const index_t back = windows.take(rest);
      output = pixel + pad;
      tap = stride.take(output) + (back * stride.size());
      output -= back;
      return tap < taps && is_inside(output, outputs);
    }
  };
  struct source {
    place at;  // Its channel counts within the group.
    index_t tap;
    bool exists;
  };

  device_tensor<const Element> gradient;
  coverage down;
  coverage across;
  divider group_outputs;
  index_t taps;
  bool flip;
  factor<Element> a;
  factor<Element> b;

  local_data_product(const conv_call& call, const conv_geometry& g)
      : images_by_channels<Element, void>(call),
        gradient(call.src),
        down(g.stride.h, g.pad.top, g.window.h, g.output.h),
        across(g.stride.w, g.pad.left, g.window.w, g.output.w),
        group_outputs(g.group_outputs()),
        taps(g.taps()),
        flip(g.flip),
        a(call.src.data, {.depth = aligned_group_channels(call.src, g.group_outputs(), 16)}),
        b(call.filter, {.depth = aligned_outputs<Element>(call.filter, g.group_outputs(), 16)}) {}

  [[nodiscard]] OPKILN_DEVICE source source_at(const site& own, index_t i) const {
    source found{};
    index_t row = 0;
    index_t column = 0;
    found.at.c = group_outputs.take(i);
    found.exists =
        across.find(own.x, i, found.at.x, column) && down.find(own.y, i, found.at.y, row);
    found.tap = (row * across.taps) + column;
    if (flip) found.tap = taps - 1 - found.tap;
    return found;
  }

  [[nodiscard]] index_t longest_sum() const {
    return down.windows.size() * across.windows.size() * group_outputs.size();
  }
  [[nodiscard]] OPKILN_DEVICE site_entry entry_at(index_t index) const {
    site_entry own = this->entry_of_depth(index, 0);
    // Of the rows of windows that exist, from the first such window to the last.
    const interval below = down.existing(own.y);
    const interval beside = across.existing(own.x);
    const auto depth_of = [&](index_t row, index_t column) {
      return ((row * across.windows.size()) + column) * group_outputs.size();
    };
    if (below.first == below.last) return own;
    own.first_depth = depth_of(below.first, beside.first);
    own.last_depth = depth_of(below.last - 1, beside.last);
    return own;
  }
  [[nodiscard]] OPKILN_DEVICE index_t a_depth(const site& own, index_t i) const {
    source found = source_at(own, i);
    found.at.c += own.group * group_outputs.size();
    return found.exists ? gradient.offset(found.at) : absent;
  }
  [[nodiscard]] OPKILN_DEVICE index_t b_row(const site& /*own*/, index_t input) const {
    return input * taps * group_outputs.size();
  }
  [[nodiscard]] OPKILN_DEVICE index_t b_depth(const site& own, index_t i) const {
    const source found = source_at(own, i);
    if (!found.exists) return absent;
    const index_t position =
        (((own.group * down.outputs) + found.at.y) * across.outputs) + found.at.x;
    return (((position * this->columns * taps) + found.tap) * group_outputs.size()) + found.at.c;
  }
};

// A window by the outputs, summed over the batch.
template <class Src, class Dst>
struct local_filter_product {
  using element = Src;
  using entry = site_entry;

  local_window<Src> window;
  device_tensor<const Src> gradient;
  Dst* filter;
  site_grid sites;
  index_t batch;
  index_t rows;
  index_t columns;
  index_t entries;
  factor<Src> a;
  factor<Src> b;
  result_order order{};

  explicit local_filter_product(const filter_gradient_call& call)
      : window(*call.spec, call.src, true),
        gradient(call.dst_gradient),
        filter(static_cast<Dst*>(call.filter)),
        sites(call.dst_gradient.size, call.spec->geometry.groups),
        batch(call.src.size.n),
        rows(window.size()),
        columns(window.outputs),
        entries(sites.count),
        a(call.src.data, {1, aligned_group_channels(call.src, window.inputs.size(), 4), true}),
        b(call.dst_gradient.data,
          {1, aligned_group_channels(call.dst_gradient, columns, 4), true}) {}

  [[nodiscard]] index_t longest_sum() const { return batch; }
  [[nodiscard]] OPKILN_DEVICE entry entry_at(index_t index) const {
    return {sites.at(index), 0, batch, columns};
  }
  [[nodiscard]] OPKILN_DEVICE index_t a_row(const site& own, index_t i) const {
    return window.input_offset(own, i);
  }
  [[nodiscard]] OPKILN_DEVICE index_t a_depth(const site& /*own*/, index_t n) const {
    return n * window.src.step.batch;
  }
  [[nodiscard]] OPKILN_DEVICE index_t b_row(const site& own, index_t output) const {
    return gradient.offset({0, (own.group * columns) + output, own.y, own.x});
  }
  [[nodiscard]] OPKILN_DEVICE index_t b_depth(const site& /*own*/, index_t n) const {
    return n * gradient.step.batch;
  }
  [[nodiscard]] OPKILN_DEVICE index_t result_row(const site& own, index_t i) const {
    return window.weight_offset(own, i);
  }
  OPKILN_DEVICE void store(const site& /*own*/, const result_strand<float>& strand) const {
    store_plainly(strand, filter);
  }
};

}  // namespace opkiln::detail::OPKILN_GPU
