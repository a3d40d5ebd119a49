// The epilogue of integer sums. It gives the bits of the reference backend's.

// Adds a tensor to the sums, modulo 2^32.
template <class Element>
[[gnu::noinline]] void add_integers(const tensor& whole, patch_mover read, const patch& part,
                                    std::uint32_t* sums, index_t pitch) {
  if (whole.data == nullptr) return;
  alignas(cache_line) Element addend[finish_capacity];
  read(whole, part, {addend, pitch, part});
  for (index_t i = 0; i < part.pixels() * pitch; i += lanes) {
    store_whole(sums + i, load_as<words>(sums + i) + as<words>(load(addend + i)));
  }
}

template <class Element>
void finish_wrapping(const conv_call& call, const conv_io& io, const patch& part, void* given,
                     index_t pitch) {
  auto* const sums = static_cast<std::uint32_t*>(given);
  add_integers<Element>(call.full_bias, io.read_bias, part, sums, pitch);
  add_integers<Element>(call.residual, io.read_dst, part, sums, pitch);
  if (call.spec->activation.function == activation::kind::clamp) {
    constexpr std::uint32_t sign_bit = 1U << ((8 * sizeof(Element)) - 1);
    for (index_t i = 0; i < part.pixels() * pitch; i += lanes) {
      const auto v = load_as<words>(sums + i);
      store_whole(sums + i, (v & sign_bit) == 0 ? v : words{});
    }
  }
  write_results<Element>(call, io, part, sums, pitch);
  clear_padding_lanes(call.dst, part, 0);
}

template <bool IsNonlinear>
void finish_dequantizing(const conv_call& call, const conv_io& io, const patch& part, void* sums,
                         index_t pitch) {
  const channel_table table(call);
  for (index_t c = 0; c < part.channels; c += lanes) {
    const floats scale = load(table.sum_scales() + part.c + c);
    const floats bias = load(table.float_biases() + part.c + c);
    for (index_t i = 0; i < part.pixels(); ++i) {
      float* const place = static_cast<float*>(sums) + (i * pitch) + c;
      store(place, multiply_add(to_floats(load_as<ints>(place)), scale, bias));
    }
  }
  finish_floats<float, IsNonlinear>(call, io, part, sums, pitch);
}

// Any rounding, residual and activation. Leaves a 32-bit code in place of each sum.
template <class Element>
[[gnu::noinline]] void requantize_in_place(const conv_call& call, const conv_io& io,
                                           const patch& part, std::int32_t* sums, index_t pitch) {
  const quantization codes = call.spec->quantization;
  const activation f = call.spec->activation;
  const bool has_residual = call.residual.data != nullptr;
  alignas(cache_line) Element residual[finish_capacity];
  if (has_residual) io.read_dst(call.residual, part, {residual, pitch, part});

  const bool divides_last = codes.rounding == rounding::megdnn;
  const code_range range(call.spec->key.types.dst, codes.dst.zero_point);
  const index_t count = part.pixels() * pitch;
  for (index_t c = 0; c < part.channels; c += lanes) {
    const floats sum_scale = load(channel_table(call).sum_scales() + part.c + c);
    const floats dst_scale = sizeof(Element) == 4 ? sum_scale : splat(codes.dst.scale);
    const floats unit = divides_last ? splat(1) : dst_scale;  // What v counts.
    const floats multiplier = sum_scale / unit;
    const floats residual_multiplier = codes.residual.scale / unit;
    const floats low = f.low / unit;
    const floats high = f.high / unit;
    for (index_t i = c; i < count; i += pitch) {
      floats v = rounded_product(to_floats(load(sums + i)), multiplier);
      if (has_residual) {
        v += rounded_product(to_floats(load(residual + i) - codes.residual.zero_point),
                             residual_multiplier);
      }
      v = f.function == activation::kind::hard_swish ? hard_swish_of(v, rounded_product(v, unit))
                                                     : clamp(v, low, high);
      const ints code = divides_last ? round_half_away(pinned(range.saturate(v / dst_scale)))
                                     : round_to_ints(range.saturate(v));
      store(sums + i, code + codes.dst.zero_point);
    }
  }
}

// The same for tflite rounding, with the steps of `tflite_multiplier::times`.
[[gnu::noinline]] inline void requantize_as_tflite(const conv_call& call, const patch& part,
                                                   std::int32_t* sums, index_t pitch) {
  const channel_table table(call);
  const std::int32_t zero_point = call.spec->quantization.dst.zero_point;
  const ints low = ints{} + (call.spec->lowest_code - zero_point);
  const ints high = ints{} + (call.spec->highest_code - zero_point);
  const index_t count = part.pixels() * pitch;
  for (index_t c = 0; c < part.channels; c += lanes) {
    const ints mantissa = load(table.mantissas() + part.c + c);
    const ints shift = load(table.shifts() + part.c + c);
    const ints left = shift > 0 ? shift : ints{};
    const ints right = left - shift;
    const ints dropped = 0x7FFFFFFF >> (31 - right);
    for (index_t i = c; i < count; i += pitch) {
      const auto raised = as<ints>(load_as<words>(sums + i) << as<words>(left));
      const ints product = doubled_high_product(raised, mantissa);
      // A comparison that holds gives -1.
      ints code = (product >> right) - ((product & dropped) > (dropped >> 1) - (product < 0));
      code = code < low ? low : code;
      store(sums + i, (code > high ? high : code) + zero_point);
    }
  }
}

[[gnu::noinline]] inline void requantize_to_bytes(const conv_call& call, const conv_io& io,
                                                  const patch& part, const std::int32_t* sums,
                                                  index_t pitch) {
  const byte_requantizer requantize(call);
  const float* const multipliers = channel_table(call).multipliers() + part.c;
  if (call.dst.channels_last && (part.pixels() < 4 || part.channels % vector_bytes == 0)) {
    for (index_t y = 0; y < part.rows; ++y) {
      requantize.pixels(
          sums + (y * part.columns * pitch), pitch, multipliers,
          {call.dst.at<std::byte>(part.n, part.c, part.y + y, part.x), call.dst.step.pixel},
          part.channels, part.columns);
    }
    return;
  }
  patch joined = part;
  joined.join_rows_if_adjoining(call.dst);
  if (four_pixels::suit(call.dst, joined)) {
    for (index_t c = 0; c < part.channels; c += lanes) {
      for (index_t y = 0; y < joined.rows; ++y) {
        requantize.line(sums + (y * joined.columns * pitch) + c, pitch, load(multipliers + c),
                        call.dst.at<std::byte>(part.n, part.c + c, part.y + y, part.x),
                        four_pixels::of(call.dst), joined.columns);
      }
    }
    return;
  }
  alignas(cache_line) std::byte codes[finish_capacity];
  for (index_t c = 0; c < part.channels; c += lanes) {
    requantize.line(sums + c, pitch, load(multipliers + c), codes + c, {pitch}, part.pixels());
  }
  io.write_dst(call.dst, part, {codes, pitch, part});
}

template <class Element, bool HasFullBias>
void finish_quantizing(const conv_call& call, const conv_io& io, const patch& part, void* given,
                       index_t pitch) {
  const conv_spec& spec = *call.spec;
  auto* const sums = static_cast<std::int32_t*>(given);
  if constexpr (HasFullBias) {
    add_integers<std::int32_t>(call.full_bias, io.read_bias, part,
                               static_cast<std::uint32_t*>(given), pitch);
  }
  const bool plain = call.residual.data == nullptr;
  if (sizeof(Element) == 1 && plain && byte_requantizer::suits(spec) &&
      (part.pixels() >= 4 || call.dst.channels_last)) {
    requantize_to_bytes(call, io, part, sums, pitch);
  } else {
    const bool keeps_sums =
        sizeof(Element) == 4 && plain && spec.activation.function == activation::kind::identity;
    if (sizeof(Element) == 1 && spec.quantization.rounding == rounding::tflite) {
      requantize_as_tflite(call, part, sums, pitch);
    } else if (!keeps_sums) {
      requantize_in_place<Element>(call, io, part, sums, pitch);
    }
    write_results<Element>(call, io, part, sums, pitch);
  }
  clear_padding_lanes(call.dst, part, static_cast<std::uint8_t>(spec.quantization.dst.zero_point));
}
