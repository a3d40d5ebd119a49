// The local layer through a library, a run of sites at a time: gather their windows, multiply, and
// finish. The gathered copy pays only where many outputs and images share it and the weights.
#pragma once

#include <ops/backend/gpu/library.hpp>
#include <ops/backend/gpu/local/window.hpp>
#include <ops/backend/gpu/long_sums.hpp>

namespace opkiln::detail::OPKILN_GPU {

// The workspace: the library's scratch, then the windows and the sums of one run, each as
// (site, image, element).
struct local_staging {
  index_t sites = 0;  // In one run. 0 if the library does not pay.
  index_t window_floats = 0;
  index_t sum_floats = 0;

  constexpr explicit local_staging(const conv_spec& spec) {
    constexpr index_t most_floats = index_t{6} << 20;  // It should stay in the second-level cache.
    const conv_geometry& g = spec.geometry;
    if (g.group_outputs() < 128 || g.input.n < 64) return;
    if (g.group_inputs() * g.taps() > longest_plain_sum) return;
    const checked window = checked(g.input.n) * g.group_inputs() * g.taps();
    const checked sums = checked(g.input.n) * g.group_outputs();
    sites = lesser(most_floats / (window + sums).value(), g.groups * g.output.h * g.output.w);
    window_floats = round_up(sites * window.value(), 64);
    sum_floats = round_up(sites * sums.value(), 64);
  }

  [[nodiscard]] constexpr index_t bytes() const {
    return sites == 0 ? 0 : library_scratch + (4 * (window_floats + sum_floats));
  }
};

template <class Element>
struct gather_windows {
  local_window<Element> window;
  site_grid sites;
  divider length;
  divider batch;
  Element* to;
  index_t first_site;

  OPKILN_DEVICE void run(index_t item) const {
    index_t rest = item;
    const index_t i = length.take(rest);
    const index_t n = batch.take(rest);
    const index_t offset = window.input_offset(sites.at(first_site + rest), i);
    to[item] = offset < 0 ? Element{} : window.src.data[offset + (n * window.src.step.batch)];
  }
};

// An item is one output, or one padding lane.
template <class Element, class Epilogue>
struct finish_sites {
  product_outputs<Element, Element, Epilogue> outputs;
  site_grid sites;
  divider columns;
  divider batch;
  const float* sums;
  index_t first_site;

  OPKILN_DEVICE void run(index_t item) const {
    const index_t column = columns.take(item);
    const float* const own = sums + (item * outputs.group_channels);
    const index_t n = batch.take(item);
    const site at = sites.at(first_site + item);
    if (column >= outputs.stored_columns(at.group)) return;
    outputs.finish.store({{column < outputs.group_channels ? own[column] : 0}},
                         {n, (at.group * outputs.group_channels) + column, at.y, at.x},
                         along::channels, 1);
  }
};

// Gives false if the library has no kernel. Our own then writes every output.
template <class Library, class Element, class Epilogue>
result<bool> local_by_library(const conv_call& call, const local_staging& staging) {
  auto* const windows = reinterpret_cast<float*>(call.workers.shared + library_scratch);
  float* const sums = windows + staging.window_floats;
  const index_t batch = call.src.size.n;
  const site_grid sites(call.dst.size, call.spec->geometry.groups);
  const local_window<Element> window(*call.spec, call.src, false);
  const product_outputs<Element, Element, Epilogue> outputs(call, false);
  const index_t depth = window.size();
  const index_t rows = window.outputs;
  const stream_ref stream = call.workers.stream;
  for (index_t first = 0; first < sites.count; first += staging.sites) {
    const index_t count = lesser(sites.count - first, staging.sites);
    const gather_windows<Element> gather{window, sites, depth, batch, windows, first};
    if (auto done = launch_items(gather, count * batch * depth, stream); !done) return done;
    const auto* const weights =
        reinterpret_cast<const float*>(call.filter) + (first * depth * rows);
    const result<bool> queued =
        matrix_library<Library>::multiply({f32{},
                                           f32{},
                                           rows,
                                           batch,
                                           depth,
                                           count,
                                           {weights, rows, depth * rows},
                                           {windows, depth, batch * depth},
                                           {sums, rows, batch * rows}},
                                          {call.workers.shared, library_scratch}, call.workers);
    if (!queued || !*queued) return queued;
    const finish_sites<Element, Epilogue> finish{outputs, sites, rows + outputs.padding_lanes,
                                                 batch,   sums,  first};
    if (auto done = launch_items(finish, count * batch * finish.columns.size(), stream); !done)
      return done;
  }
  return true;
}

}  // namespace opkiln::detail::OPKILN_GPU
