// Relayout in tiles of some channels by some pixels of a row.
#pragma once

#include <cstddef>
#include <type_traits>

#include <ops/backend/gpu/move/lines.hpp>
#include <ops/backend/gpu/move/relayout_elements.hpp>

namespace opkiln::detail::OPKILN_GPU {

// How one tensor's part of a tile is cut into lines: one for each plane; in NHWC one for each
// pixel, or a single one if its pixels are short and adjoin.
class tile_side {
 public:
  staged_lines lines;

  tile_side() = default;
  tile_side(const tensor& viewed, index_t channels, index_t pixels, int first_byte)
      : bytes_(viewed.bits / 8), block_shift_(viewed.block_shift) {
    channels = lesser(channels, viewed.padded_channels());
    const index_t pixel_bytes = viewed.step.pixel * bytes_;
    if (!viewed.channels_last) {
      lines = {channels >> block_shift_, pixels * pixel_bytes, viewed.step.plane * bytes_,
               first_byte};
      plane_pitch_ = lines.pitch;
      pixel_pitch_ = static_cast<int>(pixel_bytes);
      return;
    }
    const bool adjoin = channels == viewed.step.pixel && pixel_bytes < 64;
    cut_ = adjoin ? cut::whole : cut::pixels;
    lines = adjoin ? staged_lines(1, pixels * pixel_bytes, 0, first_byte)
                   : staged_lines(pixels, channels * bytes_, pixel_bytes, first_byte);
    plane_pitch_ = bytes_;
    pixel_pitch_ = adjoin ? static_cast<int>(pixel_bytes) : lines.pitch;
  }

  static bool can_cut(const tensor& viewed) {
    return viewed.channels_last || viewed.step.pixel == viewed.block();
  }

  [[nodiscard]] OPKILN_DEVICE int line_count(int channels, int pixels) const {
    return cut_ == cut::planes ? channels >> block_shift_ : cut_ == cut::pixels ? pixels : 1;
  }
  [[nodiscard]] OPKILN_DEVICE int line_bytes(int channels, int pixels) const {
    return cut_ == cut::pixels ? channels * bytes_ : pixels * pixel_pitch_;
  }
  [[nodiscard]] OPKILN_DEVICE int channel_byte(int c) const {
    return ((c >> block_shift_) * plane_pitch_) + ((c & ((1 << block_shift_) - 1)) * bytes_);
  }
  [[nodiscard]] OPKILN_DEVICE int pixel_pitch() const { return pixel_pitch_; }

 private:
  enum class cut : std::uint8_t { planes, pixels, whole };

  cut cut_ = cut::planes;
  int bytes_ = 0;
  int block_shift_ = 0;
  int plane_pitch_ = 0;
  int pixel_pitch_ = 0;
};

struct relayout_tile {
  // A list of channels may name any, so one tile must hold them all.
  static constexpr index_t most_listed_from = 64;

  int channels;
  int pixels;
  tile_side in;
  tile_side out;

  relayout_tile(const tensor& src, const tensor& dst, bool lists_channels) {
    const index_t pair_bytes = (src.bits + dst.bits) / 8;
    const index_t budget = mover_bytes * 7 / 8 / pair_bytes;  // Leaves room for the padding.
    const index_t unit = greater(16, greater(src.block(), dst.block()));
    const index_t all = greater(src.padded_channels(), dst.padded_channels());
    // NHWC needs 128 bytes of channels for long lines. The others have theirs along the row.
    index_t deep = lists_channels ? all : unit;
    for (const tensor* each : {&src, &dst}) {
      if (each->channels_last) deep = greater(deep, 1024 / each->bits);
    }
    index_t wide = round_up(even_share(dst.size.w, budget / lesser(deep, all) / 16 * 16), 16);
    deep = greater(deep, lesser(budget / wide, 256) / unit * unit);
    // Short lines take more room than their bytes.
    for (;; wide = divide_up(wide, 2)) {
      in = {src, deep, wide, 0};
      out = {dst, deep, wide, in.lines.end};
      if (out.lines.end <= most_shared_bytes * 3 / 4) break;
    }
    channels = static_cast<int>(deep);
    pixels = static_cast<int>(wide);
  }
};

template <class Convert>
struct relayout_tiles {
  static constexpr int threads = mover_threads;
  static constexpr int resident = 8;
  using src_element = typename Convert::src;
  using dst_element = typename Convert::dst;

  device_tensor<const src_element> src;
  device_tensor<dst_element> dst;
  relayout_tile tile;
  patch_walk walk;
  by_channel<index_t> sources;
  index_t src_channels;  // These two have their padding lanes.
  index_t dst_channels;
  index_t channels;
  index_t width;
  divider tiles_deep;
  divider tiles_across;
  divider height;
  Convert convert;

  OPKILN_DEVICE void rearrange(const std::byte* from, std::byte* to, index_t first_channel,
                               int deep, int pixels) const {
    const dst_element padding = convert.padding;
    const int count = walk.inner_count(pixels);
    from += walk.first_inner() * tile.in.pixel_pitch();
    to += walk.first_inner() * tile.out.pixel_pitch();
    OPKILN_ROLLED
    for (int c = walk.first_outer(); c < deep; c += walk.outer_step()) {
      const bool is_padding = first_channel + c >= channels;
      const auto converted = convert.for_channel(is_padding ? 0 : first_channel + c);
      move_staged<src_element, dst_element>(
          from + tile.in.channel_byte(is_padding ? 0 : static_cast<int>(sources.at_or(c, c))),
          walk.inner_step() * tile.in.pixel_pitch(), to + tile.out.channel_byte(c),
          walk.inner_step() * tile.out.pixel_pitch(), count,
          [=](src_element element) { return is_padding ? padding : converted(element); });
    }
  }

  OPKILN_DEVICE void run(index_t task) const {
    const index_t x = tiles_across.take(task) * tile.pixels;
    const index_t c = tiles_deep.take(task) * tile.channels;
    const index_t y = height.take(task);
    const auto pixels = static_cast<int>(lesser(width - x, tile.pixels));
    const auto read = static_cast<int>(lesser(src_channels - c, tile.channels));
    const auto written = static_cast<int>(lesser(dst_channels - c, tile.channels));
    const src_element* const from = src.data + src.offset({task, c, y, x});
    dst_element* const to = dst.data + dst.offset({task, c, y, x});
    tile.in.lines.copy_in(from, tile.in.line_count(read, pixels), tile.in.line_bytes(read, pixels));
    barrier();
    rearrange(tile.in.lines.twin_of(from), tile.out.lines.twin_of(to), c, written, pixels);
    barrier();
    tile.out.lines.copy_out(to, tile.out.line_count(written, pixels),
                            tile.out.line_bytes(written, pixels));
  }

  static status start(const weightless_call& call) {
    const auto& spec = call.spec_as<relayout_spec>();
    const relayout_tile tile(call.src, call.dst, spec.problem.channels.size() > 0);
    const shape& size = call.dst.size;
    const index_t padded = call.dst.padded_channels();
    const relayout_tiles job{call.src,
                             call.dst,
                             tile,
                             patch_walk(lesser(padded, tile.channels)),
                             spec.problem.channels,
                             call.src.padded_channels(),
                             padded,
                             size.c,
                             size.w,
                             divide_up(padded, tile.channels),
                             divide_up(size.w, tile.pixels),
                             size.h,
                             Convert(spec)};
    const index_t tiles = job.tiles_deep.size() * job.tiles_across.size();
    return launch(job, size.n * size.h * tiles, call.workers.stream, tile.out.lines.end);
  }
};

template <class Convert, bool Nibbles>
status run_relayout_kernel(const weightless_call& given) {
  weightless_call call = given;
  if constexpr (!Nibbles) {
    if (call.src.rows_adjoin() && call.dst.rows_adjoin()) {
      call.src.join_rows();
      call.dst.join_rows();
    }
    const bool fits = call.spec_as<relayout_spec>().problem.channels.size() == 0 ||
                      call.src.size.c <= relayout_tile::most_listed_from;
    const shape& size = call.dst.size;
    if (fits && tiles_are_worthwhile(size.n * size.h, call.dst.padded_channels() * size.w) &&
        tile_side::can_cut(call.src) && tile_side::can_cut(call.dst)) {
      return relayout_tiles<Convert>::start(call);
    }
  }
  return relayout_elements<Convert, Nibbles>::start(call);
}

template <class Config>
constexpr void prepare(relayout_op /*operation*/, relayout_spec& spec) {
  using src = typename Config::src;
  using dst = typename Config::dst;
  constexpr bool nibbles = src::info.bits == 4;
  spec.run = &run_relayout_kernel<conversion<src, dst>, nibbles>;
  if constexpr (std::is_same_v<src, dst>) {
    using unit = unsigned_of<sizeof(storage_t<src>)>;
    if (spec.copies_bits) spec.run = &run_relayout_kernel<same_bits<unit>, nibbles>;
  }
}

}  // namespace opkiln::detail::OPKILN_GPU
