// Backends and memory spaces. These are names only: they bring in no kernel and no vendor header.
#pragma once

#include <concepts>
#include <cstdint>

#include <ops/detail/hash.hpp>

namespace opkiln {

/// Where a tensor's memory is.
enum class memory : std::uint8_t { host, device };

/// Instruction sets of the CPU backend.
namespace isa {

/// `avx512` with VNNI, which only 8-bit convolutions use: Cascade Lake, Zen 4 and later.
struct avx512_vnni {
  static constexpr const char* name = "avx512_vnni";
};
/// x86-64 with AVX-512 F, BW, DQ and VL: Skylake-SP, Zen 4 and later.
struct avx512 {
  static constexpr const char* name = "avx512";
};
/// x86-64 with AVX2, FMA and F16C: Haswell, Zen and later.
struct avx2 {
  static constexpr const char* name = "avx2";
};
/// 128-bit vectors of the compiler's baseline target. Runs everywhere.
struct portable {
  static constexpr const char* name = "portable";
};

}  // namespace isa

namespace detail {

struct backend_info {
  const char* name;
  memory space;
  std::uint32_t id = hash_name(name);
};

inline constexpr backend_info cpu_info{"cpu", memory::host};

}  // namespace detail

/// Plain loops that follow the definitions. Slow; the oracle for every other backend.
struct reference {
  static constexpr detail::backend_info info{"reference", memory::host};
};

/// The CPU backend, compiled for these instruction sets alone. A plan uses the first of them that
/// the processor runs.
template <class Isa, class... Fallbacks>
struct cpu_with {
  static constexpr detail::backend_info info = detail::cpu_info;
};

/// The CPU backend with every instruction set of the target architecture, best first.
struct cpu {
  static constexpr detail::backend_info info = detail::cpu_info;
};

template <class Tag>
concept backend_tag = std::same_as<decltype(Tag::info), const detail::backend_info>;

/// A backend as a value: `ops::backend where = ops::cpu{};`. Every `cpu_with` equals `cpu`.
class backend {
 public:
  constexpr backend() = default;
  template <backend_tag Tag>
  constexpr backend(Tag /*tag*/) : info_(&Tag::info) {}

  [[nodiscard]] constexpr const char* name() const { return info_->name; }
  [[nodiscard]] constexpr memory space() const { return info_->space; }
  /// A number that is the same in every program and release.
  [[nodiscard]] constexpr std::uint32_t id() const { return info_->id; }

  friend constexpr bool operator==(backend a, backend b) { return a.id() == b.id(); }

 private:
  const detail::backend_info* info_ = &cpu::info;
};

}  // namespace opkiln
