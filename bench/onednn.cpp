// oneDNN's set-up, and its reorder as a peer of relayout.
#include "onednn.hpp"

#include <omp.h>

#include <string>

#include "laid_out.hpp"

namespace bench {
namespace onednn {
namespace {

dnnl::memory row_major(const dims& size, const std::vector<float>& values) {
  dims steps(size.size(), 1);
  for (std::size_t i = size.size() - 1; i > 0; --i) steps[i - 1] = steps[i] * size[i];
  return {{size, type::f32, steps}, engine(), const_cast<float*>(values.data())};
}

}  // namespace

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

dnnl::stream& stream() {
  static dnnl::stream in_order(engine());
  return in_order;
}

dnnl::memory memory_of(const description& wanted, const std::vector<float>& values) {
  dnnl::memory from = row_major(wanted.get_dims(), values);
  dnnl::memory made(wanted, engine());
  dnnl::reorder(from, made).execute(stream(), from, made);
  stream().wait();
  return made;
}

std::vector<float> values_of(dnnl::memory held) {
  const dims size = held.get_desc().get_dims();
  std::size_t count = 1;
  for (const auto extent : size) count *= static_cast<std::size_t>(extent);
  std::vector<float> values(count);
  dnnl::memory to = row_major(size, values);
  dnnl::reorder(held, to).execute(stream(), held, to);
  stream().wait();
  return values;
}

}  // namespace onednn

std::string set_up_onednn(const conditions& held, bool limit_isa) {
  omp_set_num_threads(held.threads);
  if (limit_isa) {
    using testing::engine;
    dnnl::set_max_cpu_isa(held.isa == engine::avx512_vnni ? dnnl::cpu_isa::avx512_core_bf16
                          : held.isa == engine::avx512    ? dnnl::cpu_isa::avx512_core
                          : held.isa == engine::avx_vnni  ? dnnl::cpu_isa::avx2_vnni
                          : held.isa == engine::avx2      ? dnnl::cpu_isa::avx2
                                                          : dnnl::cpu_isa::sse41);
  }
  const dnnl::version_t& v = *dnnl::version();
  return "oneDNN " + std::to_string(v.major) + '.' + std::to_string(v.minor) + '.' +
         std::to_string(v.patch);
}

void add_onednn_reorder(const operands& given, candidates& all) {
  using namespace onednn;  // NOLINT(google-build-using-namespace)
  const workload& w = given.work;
  const ops::layout from = w.to_nchw ? w.layout : ops::nchw{};
  const ops::layout to = w.to_nchw ? ops::nchw{} : w.layout;
  const laid_out src(dtype_of(w), from, w.input, given.input);
  const type element = w.element_bytes() == 4   ? type::f32
                       : w.element_bytes() == 2 ? type::bf16
                                                : type::s8;

  const auto add = [&](const char* name, const auto& describe) {
    const laid_out dst(dtype_of(w), to, w.input);
    dnnl::memory in(describe(src.view()), engine(), src.view().data);
    dnnl::memory out(describe(dst.view()), engine(), dst.view().data);
    const dnnl::reorder reorder(in, out);
    all.push_back({name, side::peer,
                   [reorder, in, out, src]() mutable { reorder.execute(stream(), in, out); },
                   [dst] { return dst.values(); }});
  };
  const index_t block = w.layout.block();
  if (w.layout.order() == "nchw" && block > 1 && block <= 16) {
    add("oneDNN reorder", [&](const ops::any_view& view) {
      const tag blocked = block == 4 ? tag::nChw4c : block == 8 ? tag::nChw8c : tag::nChw16c;
      return description(dims_of(w.input), element,
                         view.layout == ops::nchw{} ? tag::nchw : blocked);
    });
  }
  // Any layout is five strided axes. A short last block then needs oneDNN's own format, above.
  if (w.input.c % block != 0) return;
  add("oneDNN reorder, strided", [&](const ops::any_view& view) {
    const ops::strides& step = view.strides;
    const bool planar = view.layout.block() == 1;
    return description({w.input.n, w.input.c / block, block, w.input.h, w.input.w}, element,
                       dims{step.batch, step.plane * (planar ? block : 1), planar ? step.plane : 1,
                            step.row, step.pixel});
  });
}

}  // namespace bench
