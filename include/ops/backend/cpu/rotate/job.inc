// Rotation: each plane is an image whose pixels are its channel runs.

// `PixelBytes` are the sizes that can occur and have vector code of their own. Longer pixels are
// copied as vectors.
template <bool Quarters, bool Halves, int... PixelBytes>
class rotate_job {
 public:
  static status launch(const weightless_call& call) {
    const rotate_job job(call);
    run_tasks(call.workers, job.tasks_.count(), call.dst.bytes / 8, job);
    return {};
  }

  void run(index_t first, index_t last, std::byte* /*scratch*/) const {
    const tensor& src = call_.src;
    const tensor& dst = call_.dst;
    const index_t bytes = src.bits / 8;
    const rotation direction = call_.spec_as<rotate_spec>().rotation;
    // The bands of one plane are turned together.
    for (index_t bands = 0; first < last; first += bands) {
      const auto [n, plane, part] = tasks_.position(first);
      bands = lesser(last - first, tasks_.extents[2] - part);
      const index_t c = plane * src.block();
      transposition area{{src.data + (src.offset(n, c, 0, 0) * bytes), src.step.row * bytes},
                         {dst.data + (dst.offset(n, c, 0, 0) * bytes), dst.step.row * bytes},
                         src.size.h,
                         src.size.w,
                         src.step.pixel * bytes,
                         dst.step.pixel * bytes,
                         src.channel_run() * bytes};
      if (direction == rotation::counterclockwise) {
        area.dst = upside_down(area.dst, dst.size.h);
      } else {
        area.src = upside_down(area.src, src.size.h);
      }
      const interval rows{part * rotated_band, lesser((part + bands) * rotated_band, dst.size.h)};
      if constexpr (Halves) {
        if (direction == rotation::half) reverse_rows(area, rows);
      }
      if constexpr (Quarters) {
        if (direction != rotation::half && !(transpose_if_suited<PixelBytes>(area, rows) || ...)) {
          transpose_by_copying(area, rows);
        }
      }
    }
  }

 private:
  explicit rotate_job(const weightless_call& call)
      : call_(call),
        tasks_{{call.dst.size.n, call.dst.channels_last ? 1 : call.dst.planes(),
                divide_up(call.dst.size.h, rotated_band)}} {}

  static strided upside_down(strided image, index_t rows) {
    return {image.data + ((rows - 1) * image.step), -image.step};
  }

  static void reverse_rows(const transposition& area, interval rows) {
    const bool dense = area.src_pixel == area.pixel_bytes && area.dst_pixel == area.pixel_bytes;
    for (index_t y = rows.first; y < rows.last; ++y) {
      std::byte* const from = area.src.data + (y * area.src.step);
      std::byte* const to = area.dst.data + (y * area.dst.step);
      if (dense && (reverse_if_suited<PixelBytes>(from, to, area.pixel_bytes, area.columns) || ...))
        continue;
      copy_runs({from + ((area.columns - 1) * area.src_pixel), -area.src_pixel},
                {to, area.dst_pixel}, area.pixel_bytes, area.columns);
    }
  }

  const weightless_call& call_;
  task_grid<3> tasks_;
};

struct rotate_schedule {
  bool turns_quarter = false;
  bool turns_half = false;
  std::uint8_t pixel_sizes = 0;  // Bit i - 1 stands for tiles of pixels of i bytes.
};

// Longer pixels are copied as vectors.
constexpr std::uint8_t pixel_size_bit(index_t bytes) {
  const bool has_tile = bytes <= 4 || bytes == 6 || bytes == 8;
  return has_tile ? static_cast<std::uint8_t>(1U << (bytes - 1)) : 0;
}

template <class Config>
constexpr rotate_schedule choose(target /*isa*/, rotate_op /*operator*/, Config /*kernel*/,
                                 const weightless_call& call) {
  const bool is_half = call.spec_as<rotate_spec>().rotation == rotation::half;
  return {!is_half, is_half, pixel_size_bit(call.src.channel_run() * call.src.bits / 8)};
}

template <class Config>
constexpr rotate_schedule every_rotate_schedule() {
  constexpr int bytes = Config::src::info.bits / 8;
  constexpr int block = block_of<typename Config::src_layout>;
  rotate_schedule all{Config::fixed.rotation != rotation::half,
                      Config::fixed.rotation.value_or(rotation::half) == rotation::half};
  for (int channels = 1; channels <= 8; ++channels) {
    if (block == all_channels || block == channels)
      all.pixel_sizes |= pixel_size_bit(channels * bytes);
  }
  return all;
}

template <rotate_schedule Schedule, int Bytes = 1, int... Chosen>
constexpr auto rotation_by() {
  if constexpr (Bytes > 8) {
    return &rotate_job<Schedule.turns_quarter, Schedule.turns_half, Chosen...>::launch;
  } else if constexpr ((Schedule.pixel_sizes & pixel_size_bit(Bytes)) != 0) {
    return rotation_by<Schedule, Bytes + 1, Chosen..., Bytes>();
  } else {
    return rotation_by<Schedule, Bytes + 1, Chosen...>();
  }
}

template <class Config>
constexpr void prepare(target /*isa*/, rotate_op /*operator*/, Config /*kernel*/,
                       rotate_spec& spec) {
  spec.run = rotation_by<schedule_or<Config>(every_rotate_schedule<Config>())>();
}
