// Rotation. A cell is what stays together: the adjacent channels of one pixel. Cells move in the
// widest units that their size and alignment allow.
#pragma once

#include <cstddef>

#include <ops/backend/gpu/move/lines.hpp>
#include <ops/rotate.hpp>

namespace opkiln::detail::OPKILN_GPU {

// In bytes. NHWC has one plane.
struct turned_image {
  std::byte* data;
  strides step;

  explicit turned_image(const tensor& viewed) : data(viewed.data) {
    const index_t bytes = viewed.bits / 8;
    step = {viewed.step.batch * bytes, viewed.channels_last ? 0 : viewed.step.plane * bytes,
            viewed.step.row * bytes, viewed.step.pixel * bytes};
  }

  template <class Unit>
  [[nodiscard]] OPKILN_DEVICE Unit* at(const place& cell) const {
    return reinterpret_cast<Unit*>(data + (cell.n * step.batch) + (cell.c * step.plane) +
                                   (cell.y * step.row) + (cell.x * step.pixel));
  }
};

struct turn_geometry {
  turned_image src;
  turned_image dst;
  index_t height;  // Of the result.
  index_t width;
  index_t batch;
  divider planes;
  index_t cell_bytes;
  rotation direction;

  explicit turn_geometry(const weightless_call& call)
      : src(call.src),
        dst(call.dst),
        height(call.dst.size.h),
        width(call.dst.size.w),
        batch(call.dst.size.n),
        planes(call.dst.channels_last ? 1 : call.dst.planes()),
        cell_bytes(call.dst.channel_run() * call.dst.bits / 8),
        direction(call.spec_as<rotate_spec>().rotation) {}

  [[nodiscard]] OPKILN_DEVICE place source_of(const place& to) const {
    if (direction == rotation::half) return {to.n, to.c, height - 1 - to.y, width - 1 - to.x};
    if (direction == rotation::clockwise) return {to.n, to.c, width - 1 - to.x, to.y};
    return {to.n, to.c, to.x, height - 1 - to.y};
  }

  [[nodiscard]] index_t unit_bytes() const {
    const auto allowed_by = [](const turned_image& each) {
      const strides& step = each.step;
      return common_power_of_two(
          {16, phase_of(each.data), step.batch, step.plane, step.row, step.pixel});
    };
    return common_power_of_two({allowed_by(src), allowed_by(dst), cell_bytes});
  }
};

// For cells that fill whole sectors of memory, and for gaps between them. An item is a unit.
template <class Unit>
struct turn_directly {
  turn_geometry g;
  divider units;
  divider width;
  divider height;

  OPKILN_DEVICE void run(index_t item) const {
    const index_t unit = units.take(item);
    const index_t x = width.take(item);
    const index_t y = height.take(item);
    const index_t plane = g.planes.take(item);
    const place to{item, plane, y, x};
    g.dst.at<Unit>(to)[unit] = g.src.at<Unit>(g.source_of(to))[unit];
  }

  static status start(const turn_geometry& g, stream_ref stream) {
    const turn_directly job{g, g.cell_bytes / static_cast<index_t>(sizeof(Unit)), g.width,
                            g.height};
    return launch_items(job, g.batch * g.planes.size() * g.height * g.width * job.units.size(),
                        stream);
  }
};

template <class Unit>
struct turn_tiles {
  static constexpr int threads = mover_threads;
  static constexpr int resident = 8;

  turn_geometry g;
  int side;
  staged_lines in;
  staged_lines out;
  patch_walk walk;
  divider tiles_across;
  divider tiles_down;

  // `from` is the source of the tile's first cell, and the steps are those of its rows and columns.
  OPKILN_DEVICE void rearrange(const std::byte* from, int row_step, int column_step, std::byte* to,
                               int rows, int columns) const {
    const auto cell = static_cast<int>(g.cell_bytes);
    const int count = walk.inner_count(columns);
    const int from_step = walk.inner_step() * column_step;
    const int to_step = walk.inner_step() * cell;
    const auto same = [](const Unit& unit) { return unit; };
    OPKILN_ROLLED
    for (int row = walk.first_outer(); row < rows && count > 0; row += walk.outer_step()) {
      const std::byte* const source = from + (row * row_step) + (walk.first_inner() * column_step);
      std::byte* const target = to + (row * out.pitch) + (walk.first_inner() * cell);
      if (sizeof(Unit) <= 4 && cell == 3 * sizeof(Unit)) {  // RGB.
        move_staged<Unit, Unit, sizeof(Unit) <= 4 ? 3 : 1>(source, from_step, target, to_step,
                                                           count, same);
        continue;
      }
      OPKILN_ROLLED
      for (int unit = 0; unit < cell; unit += sizeof(Unit)) {
        move_staged<Unit, Unit>(source + unit, from_step, target + unit, to_step, count, same);
      }
    }
  }

  OPKILN_DEVICE void run(index_t task) const {
    const index_t x = tiles_across.take(task) * side;
    const index_t y = tiles_down.take(task) * side;
    const index_t plane = g.planes.take(task);
    const auto rows = static_cast<int>(lesser(g.height - y, side));
    const auto columns = static_cast<int>(lesser(g.width - x, side));
    const place first = g.source_of({task, plane, y, x});
    const place last = g.source_of({task, plane, y + rows - 1, x + columns - 1});
    const place corner{task, plane, lesser(first.y, last.y), lesser(first.x, last.x)};
    const bool is_half = g.direction == rotation::half;
    const auto cell = static_cast<int>(g.cell_bytes);
    const auto staged = [&](const place& source) {
      return static_cast<int>(((source.y - corner.y) * in.pitch) + ((source.x - corner.x) * cell));
    };

    const Unit* const from = g.src.at<Unit>(corner);
    Unit* const to = g.dst.at<Unit>({task, plane, y, x});
    in.copy_in(from, is_half ? rows : columns, (is_half ? columns : rows) * cell);
    barrier();
    rearrange(
        in.twin_of(from) + staged(first), staged(g.source_of({0, 0, y + 1, x})) - staged(first),
        staged(g.source_of({0, 0, y, x + 1})) - staged(first), out.twin_of(to), rows, columns);
    barrier();
    out.copy_out(to, rows, columns * cell);
  }

  static status start(const turn_geometry& g, stream_ref stream) {
    const int side = g.cell_bytes == 1 ? 96 : g.cell_bytes <= 3 ? 64 : g.cell_bytes <= 12 ? 32 : 16;
    const staged_lines in(side, side * g.cell_bytes, g.src.step.row, 0);
    const staged_lines out(side, side * g.cell_bytes, g.dst.step.row, in.end);
    const turn_tiles job{g,
                         side,
                         in,
                         out,
                         patch_walk(lesser(side, g.height)),
                         divide_up(g.width, side),
                         divide_up(g.height, side)};
    const index_t tiles = job.tiles_across.size() * job.tiles_down.size();
    return launch(job, g.batch * g.planes.size() * tiles, stream, out.end);
  }
};

template <class Unit>
status turn_in_units(const turn_geometry& g, stream_ref stream) {
  const bool tiles = g.cell_bytes < 64 && g.src.step.pixel == g.cell_bytes &&
                     g.dst.step.pixel == g.cell_bytes &&
                     tiles_are_worthwhile(g.batch * g.planes.size(), g.height * g.width);
  return tiles ? turn_tiles<Unit>::start(g, stream) : turn_directly<Unit>::start(g, stream);
}

template <int ElementBytes>
status run_rotate_kernel(const weightless_call& call) {
  const turn_geometry g(call);
  const index_t unit = g.unit_bytes();
  if constexpr (ElementBytes == 1) {
    if (unit == 1) return turn_in_units<std::uint8_t>(g, call.workers.stream);
  }
  if constexpr (ElementBytes <= 2) {
    if (unit == 2) return turn_in_units<std::uint16_t>(g, call.workers.stream);
  }
  return unit == 16 ? turn_in_units<quad<word>>(g, call.workers.stream)
                    : turn_in_units<word>(g, call.workers.stream);
}

template <class Config>
constexpr void prepare(rotate_op /*operation*/, rotate_spec& spec) {
  spec.run = &run_rotate_kernel<Config::src::info.bits / 8>;
}

}  // namespace opkiln::detail::OPKILN_GPU
