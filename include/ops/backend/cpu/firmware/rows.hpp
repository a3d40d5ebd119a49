// Running a chain of window layers, each of which reads the one before. Between two of them lie
// only the rows that the later one needs at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <ops/backend/cpu/firmware/layer.hpp>
#include <ops/detail/core/constant.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::firmware {

struct chain {
  const layer* const* layers;
  index_t length;
  index_t images;
  index_t src_bytes;  // From the first to the last.
  index_t dst_bytes;
  index_t lead;
  index_t scratch_bytes;    // Of the layer that needs most. The held rows follow.
  index_t workspace_bytes;  // With those.
};

// How far below its input an output must start, if the two share memory. A layer writes its pixels
// in order, two at a time, and the distance to what it has yet to read is linear in the pixel's
// place. So the corners decide.
constexpr index_t lead_of(const layer& own) {
  index_t lead = 0;
  for (const index_t y : {index_t{0}, own.down.outputs - 1}) {
    for (const index_t x : {index_t{0}, own.across.outputs - 1}) {
      const index_t written = (y * own.dst_row()) + ((x + 2) * own.dst_pixel);
      const index_t read =
          (own.down.origin_of(y) * own.src_row()) + (own.across.origin_of(x) * own.src_pixel);
      lead = greater(lead, written - read);
    }
  }
  return lead;
}

// The same for several layers, which go a row at a time.
constexpr index_t lead_of(std::span<const layer* const> layers) {
  if (layers.size() == 1) return lead_of(*layers[0]);
  const layer& last = *layers.back();
  index_t lead = 0;
  for (const index_t y : {index_t{0}, last.down.outputs - 1}) {
    index_t top = y;
    for (std::size_t i = layers.size(); i-- > 0;) top = layers[i]->down.origin_of(top);
    lead = greater(lead, ((y + 1) * last.dst_row()) - (top * layers[0]->src_row()));
  }
  return lead;
}

constexpr index_t held_bytes(const layer& own) {
  return round_up(own.held_rows() * own.src_row(), 4);
}

constexpr chain chain_of(std::span<const layer* const> layers, index_t images, index_t src_bytes,
                         index_t dst_bytes, index_t scratch_bytes) {
  index_t workspace = scratch_bytes;
  for (const layer* const each : layers.subspan(1)) workspace += held_bytes(*each);
  const index_t lead = images > 1 ? dst_bytes : lesser(lead_of(layers), dst_bytes);
  return {layers.data(), std::ssize(layers), images,   src_bytes, dst_bytes,
          lead,          scratch_bytes,      workspace};
}

struct chain_arrays {
  const code* src;
  code* dst;
  const code* residual;  // Of the last layer, or null.
  std::span<std::byte> workspace;
};

// The two arrays that a chain writes.
class written_arrays {
 public:
  written_arrays(const chain& all, const chain_arrays& given)
      : dst_(address_of(given.dst)),
        dst_bytes_(static_cast<std::size_t>(all.dst_bytes)),
        scratch_(address_of(given.workspace.data())),
        scratch_bytes_(static_cast<std::size_t>(all.workspace_bytes)) {}

  static std::uintptr_t address_of(const void* array) {
    return reinterpret_cast<std::uintptr_t>(array);
  }
  [[nodiscard]] bool dst_meets(const void* array, index_t bytes) const {
    return meet(dst_, dst_bytes_, array, bytes);
  }
  [[nodiscard]] bool scratch_meets(const void* array, index_t bytes) const {
    return scratch_bytes_ != 0 && meet(scratch_, scratch_bytes_, array, bytes);
  }
  [[nodiscard]] bool meet(const void* array, index_t bytes) const {
    return dst_meets(array, bytes) || scratch_meets(array, bytes);
  }

 private:
  static bool meet(std::uintptr_t first, std::size_t size, const void* array, index_t bytes) {
    const auto before = static_cast<std::size_t>(bytes - 1);
    return address_of(array) + before - first < size + before;
  }

  std::uintptr_t dst_;
  std::size_t dst_bytes_;
  std::uintptr_t scratch_;
  std::size_t scratch_bytes_;
};

[[gnu::noinline, gnu::flatten]] inline errc check_chain(const chain& all, const chain_arrays& given,
                                                        const std::span<const std::byte>* weights) {
  constexpr auto address_of = written_arrays::address_of;
  if (std::ssize(given.workspace) < all.workspace_bytes) return errc::short_buffer;
  if (given.src == nullptr || given.dst == nullptr || address_of(given.workspace.data()) % 4 != 0)
    return errc::invalid_tensor;
  const written_arrays written(all, given);
  for (index_t i = 0; i < all.length; ++i) {
    const layer& own = *all.layers[i];
    const std::byte* const packed = weights[i].data();
    if (own.packed_bytes == 0) continue;
    if (std::ssize(weights[i]) < own.packed_bytes || address_of(packed) % 4 != 0 ||
        reinterpret_cast<const packed_start*>(packed)->label != own.label)
      return errc::wrong_weights;
    if (written.meet(packed, own.packed_bytes)) return errc::overlap;
  }
  const bool leads =
      address_of(given.dst) + static_cast<std::size_t>(all.lead) <= address_of(given.src);
  const bool overlaps = (!leads && written.dst_meets(given.src, all.src_bytes)) ||
                        written.scratch_meets(given.src, all.src_bytes) ||
                        written.scratch_meets(given.dst, all.dst_bytes) ||
                        (given.residual != nullptr && written.meet(given.residual, all.dst_bytes));
  return overlaps ? errc::overlap : errc::ok;
}

// Each layer's call describes the rows that it holds, and the next that it is to give. A layer
// whose window lacks a row hands over to the one before, so no row is computed twice.
template <class Tiles>
[[gnu::noinline]] void run_by_rows(const chain& all, layer_call* calls) {
  const index_t last = all.length - 1;
  for (index_t i = last; calls[last].rows.first < all.layers[last]->down.outputs;) {
    layer_call& call = calls[i];
    const layer& own = *call.layer;
    if (i > 0) {
      layer_call& before = calls[i - 1];
      const index_t origin = own.down.origin_of(call.rows.first);
      const index_t top = bounded(origin, 0, own.down.inputs);
      code* const held = const_cast<code*>(call.src);
      const index_t row = own.src_row();
      if (top > call.src_top) {
        Tiles::copy(held, held + ((top - call.src_top) * row),
                    {before.rows.first - top, row, row, row});
        call.src_top = top;
        before.rows.first = greater(before.rows.first, top);
      }
      if (before.rows.first < lesser(origin + own.down.reach(), own.down.inputs)) {
        before.dst = held + ((before.rows.first - top) * row);
        --i;
        continue;
      }
    }
    call.rows.last = call.rows.first + 1;
    own.run(call);
    ++call.rows.first;
    call.dst += own.dst_row();
    i = lesser(i + 1, last);
  }
}

template <class Tiles, std::size_t Length>
[[gnu::noinline]] errc run_chain(const chain& all, const chain_arrays& given,
                                 const std::span<const std::byte>* weights) {
  if (const errc fault = check_chain(all, given, weights); fault != errc::ok) return fault;
  constexpr index_t last = Length - 1;
  layer_call calls[Length];
  const code* src = given.src;
  code* dst = given.dst;
  for (index_t left = all.images; left > 0; --left) {
    const auto* held = reinterpret_cast<const code*>(given.workspace.data()) + all.scratch_bytes;
    for (index_t i = 0; i <= last; ++i) {
      const layer* const own = all.layers[i];
      calls[i] = {own,
                  i == 0 ? src : held,
                  0,
                  weights[i].data(),
                  dst,
                  {0, own->down.outputs},
                  given.workspace.data(),
                  0};
      if (i > 0) held += held_bytes(*own);
    }
    if (given.residual != nullptr) {
      calls[last].to_residual = reinterpret_cast<std::uintptr_t>(given.residual) -
                                reinterpret_cast<std::uintptr_t>(given.dst);
    }
    if constexpr (Length == 1) {
      all.layers[0]->run(calls[0]);
    } else {
      run_by_rows<Tiles>(all, calls);
    }
    src += all.layers[0]->down.inputs * all.layers[0]->src_row();
    dst += all.layers[last]->down.outputs * all.layers[last]->dst_row();
  }
  return errc::ok;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::firmware
