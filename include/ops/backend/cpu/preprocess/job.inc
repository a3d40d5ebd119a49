// preprocess goes by the frame's rows, whatever the rotation. Those that are needed become lines,
// lines are blended into sums, and sums are written: as a row of the output, or after a quarter
// turn as a band of its columns.
#include <ops/backend/cpu/preprocess/lines.inc>
#include <ops/backend/cpu/preprocess/pixels.inc>

inline constexpr index_t band_lines = 16;  // Their floats fill a cache line.

// A worker's scratch: a table of taps, two lines, and the sums of one line or of a band. It holds
// for any crop.
struct preprocess_scratch {
  index_t vectors;  // Of one level of a line, with room for one that starts after a bar.
  checked table;
  checked lines;
  checked sums;

  constexpr explicit preprocess_scratch(const preprocess_problem& problem) {
    const bool is_transposed = turns_by_a_quarter(problem);
    const index_t width = is_transposed ? problem.output.h : problem.output.w;
    const index_t height = is_transposed ? problem.output.w : problem.output.h;
    vectors = divide_up(width, lanes) + 1;
    index_t passes = 1;
    if (problem.sampling == sampling::area) {
      // A letterbox takes the larger of the two scales, and its rounding adds less than as much.
      const index_t scale = divide_up(problem.frame.w, width);
      const index_t largest = greater(scale, divide_up(problem.frame.h, height));
      passes = (problem.fit == fit::letterbox ? largest : scale / 2) + 1;
    }
    // However many passes there are, their taps together cover the row hardly more than once.
    const index_t picks = lesser(passes * vectors, problem.frame.w + (2 * vectors));
    table = (checked(picks) * index_t{sizeof(tap_picks)}).in_whole_cache_lines();
    lines = (checked(vectors) * (2 * 3 * vector_bytes)).in_whole_cache_lines();
    sums = (checked(vectors) * (3 * vector_bytes) * (is_transposed ? band_lines : 1))
               .in_whole_cache_lines();
  }
};

// The sums of the output's lines. A level's sums are adjacent, and `stride` from the next level's.
template <pixel_reading Reading>
class line_blender {
  static constexpr int levels = levels_in(Reading);

 public:
  line_blender(const preprocess_call& call, const preprocess_scratch& map, std::byte* scratch)
      : call_(call),
        reader_(call, reinterpret_cast<tap_picks*>(scratch)),
        lines_(reinterpret_cast<words*>(scratch + map.table.value())),
        line_vectors_(3 * map.vectors),
        stride_(map.vectors * lanes) {}

  void blend(std::int32_t line, std::int32_t* sums) {
    const sampled_axis& across = call_.geometry.across;
    const sampled_axis& down = call_.geometry.down;
    if (line < down.bar || line >= down.bar + down.outputs) return fill(sums, 0, across.extent);
    const sampled_taps taps = down.taps_of(call_.spec.problem.sampling, line - down.bar);
    const auto next = static_cast<std::int32_t>(lesser(line - down.bar + 1, down.outputs - 1));
    const std::int32_t ahead = down.taps_of(call_.spec.problem.sampling, next).first - taps.first;
    for (std::int32_t i = 0; i < taps.count; i += 2) {
      const words* const first = line_of(taps.first + i, ahead);
      const words* const second = i + 1 < taps.count ? line_of(taps.first + i + 1, ahead) : first;
      const auto weights = static_cast<std::uint32_t>(taps.weight(i) | (taps.weight(i + 1) << 16));
      add_pair(first, second, words{} + weights, i > 0, sums + across.bar);
    }
    for (index_t c = levels; c < call_.spec.output.c; ++c)
      std::memcpy(sums + (c * stride_), sums, static_cast<std::size_t>(stride_) * sizeof *sums);
    if (across.outputs == across.extent) return;
    fill(sums, 0, across.bar);
    fill(sums, across.bar + across.outputs, across.extent);
  }

 private:
  // Even and odd inputs have a line each, so a row is read once however many outputs need it.
  const words* line_of(std::int32_t input, std::int32_t ahead) {
    words* const line = lines_ + (input % 2 * line_vectors_);
    if (std::exchange(held_[input % 2], input) == input) return line;
    const sampled_axis& down = call_.geometry.down;
    const auto next = static_cast<std::int32_t>(lesser(input + ahead, down.inputs - 1));
    reader_.read(down.pixel_of(input), down.pixel_of(next), line);
    return line;
  }

  void add_pair(const words* first, const words* second, words weights, bool continues,
                std::int32_t* sums) const {
    const index_t stride = stride_;
    const std::int32_t* const end = sums + call_.geometry.across.outputs;
    for (; sums < end; sums += lanes, first += levels, second += levels) {
#pragma GCC unroll 3
      for (int i = 0; i < levels; ++i) {
        const words before = continues ? load_as<words>(sums + (i * stride)) : words{};
        store_whole(sums + (i * stride), dot_pairs(before, first[i] | (second[i] << 16), weights));
      }
    }
  }

  void fill(std::int32_t* sums, index_t first, index_t last) const {
    for (index_t c = 0; c < call_.spec.output.c; ++c) {
      const channel_finish& channel = call_.spec.channels[c];
      std::int32_t* const to = sums + (channel.level * stride_);
      index_t i = first;
      for (; i + lanes <= last; i += lanes) store(to + i, ints{} + channel.fill);
      store_first(to + i, ints{} + channel.fill, last - i);
    }
  }

  const preprocess_call& call_;
  line_reader<Reading> reader_;
  words* lines_;
  index_t line_vectors_;
  index_t stride_;
  std::int32_t held_[2]{-1, -1};
};

// Lines [first, last) of the output, whose sums are each 3 * `stride` from the next line's.
template <class Element, int Channels>
[[gnu::noinline]] void write_lines(const preprocess_call& call, const std::int32_t* sums,
                                   index_t stride, index_t first, index_t last) {
  const pixel_writer<Element, Channels> writer(call);
  const index_t extent = call.geometry.across.extent;
  const std::int32_t* from[Channels];
  for (int c = 0; c < Channels; ++c) from[c] = sums + (call.spec.channels[c].level * stride);
  words pixels[Channels];
  if (!call.geometry.is_transposed) {
    for (index_t i = 0; i < extent; i += lanes) {
#pragma GCC unroll 3
      for (int c = 0; c < Channels; ++c) pixels[c] = load_as<words>(from[c] + i);
      writer.write(first, i, pixels, extent - i);
    }
    return;
  }
  for (index_t i = 0; i < extent; i += lanes) {
    for (index_t line = first; line < last; line += lanes) {
      words tiles[Channels][lanes];
      for (int c = 0; c < Channels; ++c) {
        const std::int32_t* const corner = from[c] + ((line - first) * 3 * stride) + i;
#pragma GCC unroll 16
        for (int j = 0; j < lanes; ++j) tiles[c][j] = load_as<words>(corner + (j * 3 * stride));
        transpose<1>(tiles[c]);
      }
      for (index_t j = 0; j < lesser(extent - i, lanes); ++j) {
#pragma GCC unroll 3
        for (int c = 0; c < Channels; ++c) pixels[c] = tiles[c][j];
        writer.fetch(i + j + (2 * lanes), line);  // The processor does not foresee columns.
        writer.write(i + j, line, pixels, last - line);
      }
    }
  }
}

struct preprocess_job {
  const preprocess_call& call;
  void (*write)(const preprocess_call&, const std::int32_t*, index_t, index_t, index_t);

  // A task is a band of lines.
  template <pixel_reading Reading>
  static void run(const void* erased, index_t first, index_t last, std::byte* scratch) {
    const auto& [call, write] = *static_cast<const preprocess_job*>(erased);
    const preprocess_scratch map(call.spec.problem);
    line_blender<Reading> blender(call, map, scratch);
    auto* const sums = reinterpret_cast<std::int32_t*>(scratch + (map.table + map.lines).value());
    const index_t stride = map.vectors * lanes;
    const index_t together = call.geometry.is_transposed ? band_lines : 1;
    const index_t end = lesser(last * band_lines, call.geometry.down.extent);
    for (index_t line = first * band_lines; line < end; line += together) {
      const index_t count = lesser(together, end - line);
      for (index_t i = 0; i < count; ++i)
        blender.blend(static_cast<std::int32_t>(line + i), sums + (i * 3 * stride));
      write(call, sums, stride, line, line + count);
    }
  }
};

template <class Element, pixel_reading Reading>
void launch_preprocess(const preprocess_call& call) {
  task_range run = nullptr;
  if constexpr (Reading == pixel_reading::any) {
    using enum pixel_reading;
    constexpr task_range each[]{
        &preprocess_job::run<luma>,         &preprocess_job::run<two_planes>,
        &preprocess_job::run<three_planes>, &preprocess_job::run<packed_yuv>,
        &preprocess_job::run<packed_rgb>,   &preprocess_job::run<grey_of_rgb>};
    run = each[static_cast<int>(call.spec.reading)];
  } else {
    run = &preprocess_job::run<Reading>;
  }
  const preprocess_job job{
      call, call.spec.output.c == 1 ? &write_lines<Element, 1> : &write_lines<Element, 3>};
  // Each share makes the table anew, which takes as long as a few lines.
  run_tasks(call.workers, divide_up(call.geometry.down.extent, band_lines),
            call.spec.output.h * call.spec.output.w / 2, &job, run);
}

template <class Element, pixel_reading Reading>
constexpr preprocess_entry preprocess_entry_of(target /*isa*/,
                                               preprocess_op<Element, Reading> /*operator*/,
                                               const preprocess_spec& spec) {
  const preprocess_scratch map(spec.problem);
  return {&launch_preprocess<Element, Reading>, {0, map.table + map.lines + map.sums}};
}
