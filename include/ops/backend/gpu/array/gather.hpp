// gather. An item is the widest piece of an entry, up to 16 bytes, that the addresses allow.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ops/backend/gpu/alignment.hpp>
#include <ops/backend/gpu/array/walk.hpp>
#include <ops/gather.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Index>
struct gather_job {
  std::byte* output;
  const std::byte* table;
  const Index* indices;
  std::int32_t* fault;
  index_t entries;
  int unit;
  divider units;  // Of an entry.
  divider count;

  // An entry that is not there is zeros.
  template <class Unit>
  OPKILN_DEVICE void move(index_t to, index_t from, bool is_there) const {
    const Unit held = is_there ? load_unit<Unit>(table + (from * unit)) : Unit{};
    if constexpr (sizeof(Unit) < 4) {
      *element_at<Unit>(output, to * unit) = held;
    } else {
      store_whole(output + (to * unit), held);
    }
  }

  OPKILN_DEVICE void run(index_t item) const {
    index_t outer = item;
    const index_t within = units.take(outer);
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): it is a number.
    const std::int64_t given = indices[count.take(outer)];
    const bool is_there = given >= -entries && given < entries;
    if (!is_there && fault != nullptr) *fault = static_cast<std::int32_t>(errc::index_out_of_range);
    const index_t entry = !is_there ? 0 : given < 0 ? given + entries : given;
    const index_t from = (((outer * entries) + entry) * units.size()) + within;
    if (unit == 16) return move<word_vector<4>>(item, from, is_there);
    if (unit == 4) return move<word>(item, from, is_there);
    if (unit == 2) return move<std::uint16_t>(item, from, is_there);
    move<std::uint8_t>(item, from, is_there);
  }

  static status start(const device_array_call& call) {
    const auto& spec = call.spec_as<gather_spec>();
    const index_t widest =
        common_power_of_two({16, spec.entry_bytes, phase_of(call.data[0]), phase_of(call.data[1])});
    const int unit = widest == 8 ? 4 : static_cast<int>(widest);
    const gather_job job{call.data[0],
                         call.data[1],
                         reinterpret_cast<const Index*>(call.data[2]),
                         call.fault,
                         spec.entries,
                         unit,
                         spec.entry_bytes / unit,
                         spec.count};
    return launch_items(job, spec.outer * spec.count * job.units.size(), call.workers.stream);
  }
};

template <class Config, class Dtype, class Index>
constexpr void prepare(gather_op<Dtype, Index> /*operation*/,
                       device_array_spec<gather_spec>& spec) {
  spec.run = &gather_job<storage_t<Index>>::start;
}

}  // namespace opkiln::detail::OPKILN_GPU
