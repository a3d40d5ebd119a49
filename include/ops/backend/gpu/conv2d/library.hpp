// A dense convolution through a library, a run of pixels at a time: gather their windows, multiply,
// and finish. The gathered copy pays only where many outputs share it.
#pragma once

#include <cstddef>

#include <ops/backend/gpu/conv2d/windows.hpp>
#include <ops/backend/gpu/library.hpp>

namespace opkiln::detail::OPKILN_GPU {

// The workspace: the library's scratch, then the windows of one run, then their sums in f32.
template <class Src>
struct window_staging {
  index_t depth;
  index_t pixels = 0;  // In one run. 0 if the library does not pay.
  index_t window_bytes = 0;
  index_t sum_bytes = 0;

  constexpr window_staging(const conv_spec& spec, index_t all_pixels, index_t taps)
      : depth(filter_rows<Src>(spec, taps).length) {
    constexpr index_t most_bytes = index_t{24} << 20;  // It should stay in the second-level cache.
    const index_t outputs = spec.dst_shape().c;
    if (!has_window_vectors<Src>(spec, taps) || outputs < 128 || all_pixels < 256) return;
    if (depth == 0 || depth > longest_plain_sum) return;
    const index_t window = depth * index_t{sizeof(Src)};
    pixels = lesser(most_bytes / (checked(outputs) * 4 + window).value(), all_pixels);
    window_bytes = round_up(pixels * window, 256);
    sum_bytes = pixels * outputs * 4;
  }

  [[nodiscard]] constexpr index_t bytes() const {
    return pixels == 0 ? 0 : library_scratch + window_bytes + sum_bytes;
  }
};

// An item is 16 bytes.
template <class Src>
struct gather_window_vectors {
  window_source<Src> source;
  pixel_axis pixels;
  divider vectors;  // Of a window.
  Src* windows;
  index_t first_pixel;

  OPKILN_DEVICE void run(index_t item) const {
    Src* const to = windows + (item * per_vector<Src>);
    const index_t depth = per_vector<Src> * vectors.take(item);
    store_whole(to, source.vector_at(pixels.locate(first_pixel + item), depth));
  }
};

// An item is a quad of channels.
template <class Src, class Epilogue>
struct finish_pixels {
  finisher<Src, Src, Epilogue> finish;
  pixel_axis pixels;
  divider quads;
  const float* sums;
  index_t first_pixel;

  OPKILN_DEVICE void run(index_t item) const {
    const index_t c = 4 * quads.take(item);
    const int count = lanes_left(finish.channels - c);
    place at = pixels.locate(first_pixel + item);
    at.c = c;
    finish.store(load_some(sums + (item * finish.channels) + c, 1, count), at, along::channels,
                 count);
  }
};

// The output has no padding lanes. Gives false if our own kernel must write every output.
template <class Library, class Src, class Epilogue>
result<bool> windows_by_library(const conv_call& call, const pixel_axis& pixels) {
  const index_t all_pixels = pixels.size(call.dst.size.n);
  const window_staging<Src> staging(*call.spec, all_pixels,
                                    index_t{pixels.down.taps} * pixels.across.taps);
  if (staging.pixels == 0) return false;
  std::byte* const staged = call.workers.shared + library_scratch;
  auto* const windows = reinterpret_cast<Src*>(staged);
  auto* const sums = reinterpret_cast<float*>(staged + staging.window_bytes);
  const index_t depth = staging.depth;
  const index_t outputs = call.dst.size.c;
  const stream_ref stream = call.workers.stream;
  for (index_t first = 0; first < all_pixels; first += staging.pixels) {
    const index_t count = lesser(all_pixels - first, staging.pixels);
    const gather_window_vectors<Src> gather{
        {call, pixels}, pixels, depth / per_vector<Src>, windows, first};
    if (auto done = launch_items(gather, count * gather.vectors.size(), stream); !done) return done;
    const result<bool> queued =
        matrix_library<Library>::multiply({call.spec->key.types.src,
                                           f32{},
                                           outputs,
                                           count,
                                           depth,
                                           1,
                                           {call.filter, depth, 0, true},
                                           {windows, depth},
                                           {sums, outputs}},
                                          {call.workers.shared, library_scratch}, call.workers);
    if (!queued || !*queued) return queued;
    const finish_pixels<Src, Epilogue> finish{finisher<Src, Src, Epilogue>(call), pixels,
                                              divide_up(outputs, 4), sums, first};
    if (auto done = launch_items<256, 2>(finish, count * finish.quads.size(), stream); !done)
      return done;
  }
  return true;
}

}  // namespace opkiln::detail::OPKILN_GPU
