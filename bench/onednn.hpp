// What the oneDNN candidates share.
#pragma once

#include <dnnl.hpp>
#include <vector>

#include "candidate.hpp"

namespace bench::onednn {

using description = dnnl::memory::desc;
using dims = dnnl::memory::dims;
using tag = dnnl::memory::format_tag;
using type = dnnl::memory::data_type;

const dnnl::engine& engine();
dnnl::stream& stream();

inline dims dims_of(const ops::shape& size) { return {size.n, size.c, size.h, size.w}; }

// From and to floats in row-major order.
dnnl::memory memory_of(const description& wanted, const std::vector<float>& values);
std::vector<float> values_of(dnnl::memory held);

}  // namespace bench::onednn
