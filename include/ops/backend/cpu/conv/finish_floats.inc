// The epilogue of float outputs, as passes over finished sums. Inlined into every tile, it would
// be most of a kernel's size.

// Either addend may be null.
template <bool IsNonlinear>
[[gnu::noinline]] void finish_run(float* sums, const float* bias, const float* residual,
                                  index_t count, const activation& wanted) {
  const activation f = wanted;
  index_t i = 0;
  if (IsNonlinear && f.function == activation::kind::hard_swish && bias == nullptr &&
      residual == nullptr) {
    for (const hard_swisher activated; i + lanes <= count; i += lanes)
      store(sums + i, activated(load(sums + i)));
  }
  for (; i + lanes <= count; i += lanes) {
    floats v = load(sums + i);
    if (bias != nullptr) v += load(bias + i);
    if (residual != nullptr) v += load(residual + i);
    store(sums + i, activate<IsNonlinear>(f, v));
  }
  if (i == count) return;
  floats v = load_first(sums + i, count - i);
  if (bias != nullptr) v += load_first(bias + i, count - i);
  if (residual != nullptr) v += load_first(residual + i, count - i);
  store_first(sums + i, activate<IsNonlinear>(f, v), count - i);
}

// The same with a spec's activation or its epilogue.
template <bool IsNonlinear>
[[gnu::always_inline]] inline void finish_run_of(const conv_spec& spec, float* sums,
                                                 const float* bias, const float* residual,
                                                 index_t count) {
  if (!IsNonlinear || spec.epilogue == nullptr)
    return finish_run<IsNonlinear>(sums, bias, residual, count, spec.activation);
  if (bias != nullptr || residual != nullptr)
    finish_run<IsNonlinear>(sums, bias, residual, count, {});
  spec.epilogue(sums, count);
}

// For a kernel that has put f32 sums where the results go. The patch has whole channel runs.
template <bool IsNonlinear>
[[gnu::noinline]] void finish_in_place(const conv_call& call, const patch& part) {
  const index_t run = call.dst.channel_run();
  bool dense = true;
  for (const tensor* each : {&call.dst, &call.full_bias, &call.residual}) {
    dense = dense && (each->data == nullptr || each->step.pixel == run);
  }
  const index_t together = dense ? part.columns : 1;
  for (index_t c = part.c; c < part.c + part.channels; c += run) {
    for (index_t y = part.y; y < part.y + part.rows; ++y) {
      for (index_t x = part.x; x < part.x + part.columns; x += together) {
        const auto place = [&](const tensor& whole) {
          return whole.data == nullptr ? nullptr : whole.at<float>(part.n, c, y, x);
        };
        finish_run_of<IsNonlinear>(*call.spec, place(call.dst), place(call.full_bias),
                                   place(call.residual), together * run);
      }
    }
  }
}

template <bool IsNonlinear>
[[gnu::noinline]] void add_and_activate(const conv_call& call, const conv_io& io, const patch& part,
                                        float* sums, index_t pitch) {
  alignas(cache_line) float addend[finish_capacity];
  const index_t count = part.pixels() * pitch;
  if (call.full_bias.data != nullptr) {
    io.read_bias(call.full_bias, part, {addend, pitch, part});
    finish_run<IsNonlinear>(sums, addend, nullptr, count, {});
  }
  const bool has_residual = call.residual.data != nullptr;
  if (has_residual) io.read_dst(call.residual, part, {addend, pitch, part});
  finish_run_of<IsNonlinear>(*call.spec, sums, nullptr, has_residual ? addend : nullptr, count);
}

// Stores each vector where it belongs: whole, or as `Split` into pieces that are planes.
template <class Element, bool Split>
inline void store_in_place(const tensor& dst, patch part, const float* sums, index_t pitch,
                           const tile_clamp bounds) {
  part.join_rows_if_adjoining(dst);
  const index_t pixel_step = dst.step.pixel;
  const index_t plane_step = dst.step.plane * 4;
  for (index_t c = 0; c < part.channels; c += lanes) {
    const float* from = sums + c;
    for (index_t y = 0; y < part.rows; ++y) {
      auto* to = dst.at<Element>(part.n, part.c + c, part.y + y, part.x);
      for (index_t x = part.columns; x > 0; --x, from += pitch, to += pixel_step) {
        floats v[]{load(from)};
        bounds(v);
        if constexpr (Split) {
          store_pieces(reinterpret_cast<std::byte*>(to), plane_step, as<words>(v[0]));
        } else {
          store_computed(to, v[0]);
        }
      }
    }
  }
}

// The same for whole vectors of f32, with any activation and a residual, in one pass.
template <class Activate>
[[gnu::always_inline]] inline void activate_into_place(const conv_call& call, patch part,
                                                       const float* sums, index_t pitch,
                                                       const Activate& activated) {
  const bool has_residual = call.residual.data != nullptr;
  const tensor& added = has_residual ? call.residual : call.dst;
  if (added.step.row == part.columns * added.step.pixel) part.join_rows_if_adjoining(call.dst);
  const index_t pixel_step = call.dst.step.pixel;
  const index_t added_step = added.step.pixel;
  for (index_t c = 0; c < part.channels; c += lanes) {
    const float* from = sums + c;
    for (index_t y = part.y; y < part.y + part.rows; ++y) {
      auto* to = call.dst.at<float>(part.n, part.c + c, y, part.x);
      const auto* more = added.at<float>(part.n, part.c + c, y, part.x);
      for (index_t x = part.columns; x > 0; --x, from += pitch, to += pixel_step) {
        floats v = load(from);
        if (rarely(has_residual)) {
          v += load(more);
          more += added_step;
        }
        store(to, activated(v));
      }
    }
  }
}

// For f32 outputs in whole vectors, without a full bias, and without a residual before an epilogue.
template <bool IsNonlinear>
[[gnu::noinline]] void finish_in_whole_vectors(const conv_call& call, const conv_io& /*io*/,
                                               const patch& part, void* given, index_t pitch) {
  auto* const sums = static_cast<float*>(given);
  activation f = call.spec->activation;
  if (IsNonlinear && call.spec->epilogue != nullptr) {
    call.spec->epilogue(sums, part.pixels() * pitch);
    f = {};
  }
  if (IsNonlinear && f.function == activation::kind::hard_swish) {
    activate_into_place(call, part, sums, pitch, hard_swisher{});
  } else {
    activate_into_place(call, part, sums, pitch, activator<IsNonlinear>{f});
  }
  clear_padding_lanes(call.dst, part, 0);
}

template <class Element, bool IsNonlinear>
void finish_floats(const conv_call& call, const conv_io& io, const patch& part, void* given,
                   index_t pitch) {
  auto* const sums = static_cast<float*>(given);
  if constexpr (std::is_same_v<Element, float>) {
    if (!ends_with_clamp(call) && call.full_bias.data == nullptr &&
        !(IsNonlinear && adds_before_epilogue(call)) && in_whole_vectors(call.dst, part)) {
      return finish_in_whole_vectors<IsNonlinear>(call, io, part, given, pitch);
    }
  }
  tile_clamp bounds(call.spec->activation);
  if (!ends_with_clamp(call)) {
    add_and_activate<IsNonlinear>(call, io, part, sums, pitch);
    bounds = {};
  }
  if (in_whole_vectors(call.dst, part)) {
    store_in_place<Element, false>(call.dst, part, sums, pitch, bounds);
  } else if (sizeof(Element) == 4 && call.dst.block() == 4 && part.c % 4 == 0 &&
             part.channels % lanes == 0) {
    store_in_place<Element, sizeof(Element) == 4>(call.dst, part, sums, pitch, bounds);
  } else {
    if (bounds.applies) {
      finish_run<IsNonlinear>(sums, nullptr, nullptr, part.pixels() * pitch, call.spec->activation);
    }
    write_results<Element>(call, io, part, sums, pitch);
  }
  clear_padding_lanes(call.dst, part, 0);
}
