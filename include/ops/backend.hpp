// Backends and memory spaces. These are names only: they bring in no kernel and no vendor header.
#pragma once

#include <boost/mp11/list.hpp>
#include <concepts>
#include <cstdint>

#include <ops/detail/base/hash.hpp>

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
/// `avx2` with AVX-VNNI, which only 8-bit convolutions use: Alder Lake and later.
struct avx_vnni {
  static constexpr const char* name = "avx_vnni";
};
/// x86-64 with AVX2, FMA and F16C: Haswell, Zen and later.
struct avx2 {
  static constexpr const char* name = "avx2";
};
/// `neon` with the dot product, which only 8-bit convolutions use: Cortex-A55, A75 and later.
struct neon_dot {
  static constexpr const char* name = "neon_dot";
};
/// Any AArch64 processor.
struct neon {
  static constexpr const char* name = "neon";
};
/// `mcu`, with Arm's M-profile vector extension in each `firmware_plan`: Cortex-M55 and M85. It
/// exists where the compiler's flags have that extension.
struct helium {
  static constexpr const char* name = "helium";
};
/// `portable`, except for small kernels in qs8 on 32-bit words: those of `firmware_plan`, and a
/// depthwise and a conv1x1 that read the filter where it lies. They use Arm's DSP extension if the
/// compiler has it. On Cortex-M and 32-bit RISC-V `cpu` has it; elsewhere it must be asked for.
struct mcu {
  static constexpr const char* name = "mcu";
};
/// 128-bit vectors of the compiler's baseline target. Runs everywhere.
struct portable {
  static constexpr const char* name = "portable";
};

}  // namespace isa

/// Every instruction set, the better before the worse.
using all_instruction_sets =
    boost::mp11::mp_list<isa::avx512_vnni, isa::avx512, isa::avx_vnni, isa::avx2, isa::neon_dot,
                         isa::neon, isa::helium, isa::mcu, isa::portable>;

namespace detail {

struct backend_info {
  const char* name;
  memory space;
  std::uint32_t id = hash_name(name);
};

inline constexpr backend_info cpu_info{"cpu", memory::host};
inline constexpr backend_info cuda_info{"cuda", memory::device};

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

/// NVIDIA GPUs, with opkiln's own kernels alone.
struct cuda {
  static constexpr detail::backend_info info = detail::cuda_info;
};

/// In `cuda_with`: cuBLASLt does the products that it is good at, if `run` is lent a handle.
struct cublas {};
/// The same, and it may round the factors of f32 products to TF32.
struct cublas_tf32 {};

/// The CUDA backend with a library: `cuda_with<cublas>`.
template <class Library>
struct cuda_with {
  static_assert(std::same_as<Library, cublas> || std::same_as<Library, cublas_tf32>,
                "opkiln: cuda_with takes ops::cublas or ops::cublas_tf32");
  using library = Library;
  static constexpr detail::backend_info info = detail::cuda_info;
};

/// AMD GPUs.
struct hip {
  static constexpr detail::backend_info info{"hip", memory::device};
};

/// True for the names of backends.
template <class Tag>
concept backend_tag = std::same_as<decltype(Tag::info), const detail::backend_info>;

/// A backend as a value: `ops::backend where = ops::cpu{};`. Every `cpu_with` equals `cpu`, and
/// every `cuda_with` equals `cuda`.
class backend {
 public:
  OPKILN_BY_FLAGS constexpr backend() = default;
  template <backend_tag Tag>
  OPKILN_BY_FLAGS constexpr backend(Tag /*tag*/) : info_(&Tag::info) {}

  [[nodiscard]] constexpr const char* name() const { return info_->name; }
  [[nodiscard]] constexpr memory space() const { return info_->space; }
  /// A number that is the same in every program and release.
  [[nodiscard]] constexpr std::uint32_t id() const { return info_->id; }

  OPKILN_BY_FLAGS friend constexpr bool operator==(backend a, backend b) {
    return a.id() == b.id();
  }

 private:
  const detail::backend_info* info_ = &cpu::info;
};

}  // namespace opkiln
