// Copying runs of bytes between two strided places.

// Runs that lie `step` bytes apart.
struct strided {
  std::byte* data;
  index_t step;
};

// Runs of [Size, 2 * Size) bytes: one move, or two that overlap.
template <int Size>
inline void copy_short_runs(strided from, strided to, index_t bytes, index_t count) {
  const index_t rest = bytes - Size;
  if (rest == 0) {
#pragma GCC unroll 2
    for (; count > 0; --count, from.data += from.step, to.data += to.step) {
      std::memcpy(to.data, from.data, Size);
    }
    return;
  }
  for (; count > 0; --count, from.data += from.step, to.data += to.step) {
    std::memcpy(to.data, from.data, Size);
    std::memcpy(to.data + rest, from.data + rest, Size);
  }
}

[[gnu::noinline]] inline void copy_runs(strided from, strided to, index_t bytes, index_t count) {
  if (from.step == bytes && to.step == bytes) {
    std::memcpy(to.data, from.data, static_cast<std::size_t>(bytes * count));
  } else if (bytes >= vector_bytes) {
    const index_t last = bytes - vector_bytes;
    for (; count > 0; --count, from.data += from.step, to.data += to.step) {
      for (index_t i = 0; i < last; i += vector_bytes) {
        store_whole(to.data + i, pinned(load_as<words>(from.data + i)));
      }
      store_whole(to.data + last, load_as<words>(from.data + last));
    }
  } else if (bytes >= 32) {
    copy_short_runs<32>(from, to, bytes, count);
  } else if (bytes >= 16) {
    copy_short_runs<16>(from, to, bytes, count);
  } else if (bytes >= 8) {
    copy_short_runs<8>(from, to, bytes, count);
  } else if (bytes >= 4) {
    copy_short_runs<4>(from, to, bytes, count);
  } else if (bytes >= 2) {
    copy_short_runs<2>(from, to, bytes, count);
  } else if (bytes == 1) {
    copy_short_runs<1>(from, to, bytes, count);
  }
}

// Sets every byte of the runs. A real zero of any dtype is one byte repeated.
[[gnu::noinline]] inline void fill_runs(strided to, std::uint8_t value, index_t bytes,
                                        index_t count) {
  if (to.step == bytes) {
    std::memset(to.data, value, static_cast<std::size_t>(bytes * count));
    return;
  }
  words pattern = words{} + in_each_byte(value);
  for (index_t i = 0; i < bytes; i += vector_bytes) {
    copy_runs({reinterpret_cast<std::byte*>(&pattern), 0}, {to.data + i, to.step},
              lesser(bytes - i, vector_bytes), count);
  }
}

template <int Count>
[[gnu::always_inline]] inline void prefetch_rows(const std::byte* first, index_t step) {
#pragma GCC unroll 8
  for (int i = 0; i < Count; i += 2, first = opaque(first + (2 * step))) {
    __builtin_prefetch(first);
    __builtin_prefetch(first + step);
  }
}
