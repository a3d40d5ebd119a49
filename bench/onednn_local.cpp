// The usual way to run a locally connected layer: im2col, then a batched matrix product.
#include <algorithm>
#include <cstring>
#include <memory>
#include <string>

#include "laid_out.hpp"
#include "onednn.hpp"

namespace bench {
namespace {

using namespace onednn;  // NOLINT(google-build-using-namespace)

// Works through the positions in chunks, so that the columns stay in cache.
class im2col_local {
 public:
  im2col_local(const operands& given, ops::layout order, index_t chunk, bool packs_weights)
      : w_(given.work),
        out_(w_.output()),
        depth_(w_.input.c * w_.window * w_.window),
        chunk_(chunk),
        src_(ops::f32{}, order, w_.input, given.input),
        dst_(ops::f32{}, order, out_),
        columns_({{chunk, out_.n, depth_}, type::f32, tag::abc}, engine()),
        products_({{chunk, out_.n, out_.c}, type::f32, tag::abc}, engine()),
        bias_(memory_of({{1, 1, out_.c}, type::f32, tag::abc}, given.bias)) {
    const dnnl::matmul::primitive_desc found(
        engine(), columns_.get_desc(),
        {{chunk, depth_, out_.c}, type::f32, packs_weights ? tag::any : tag::abc}, bias_.get_desc(),
        products_.get_desc());
    product_ = dnnl::matmul(found);
    for (index_t first = 0; first < out_.h * out_.w; first += chunk) {
      steps_.push_back(
          {{DNNL_ARG_SRC, columns_},
           {DNNL_ARG_WEIGHTS, memory_of(found.weights_desc(), chunk_weights(given, first))},
           {DNNL_ARG_BIAS, bias_},
           {DNNL_ARG_DST, products_}});
    }
  }

  void run() const {
    auto* const columns = static_cast<float*>(columns_.get_data_handle());
    const auto* const products = static_cast<const float*>(products_.get_data_handle());
    index_t first = 0;
    for (const auto& arguments : steps_) {
#pragma omp parallel for schedule(static)
      for (index_t i = 0; i < chunk_ * out_.n; ++i)
        gather(first + (i / out_.n), i % out_.n, columns + (i * depth_));
      product_.execute(stream(), arguments);
      const ops::strides& step = dst_.view().strides;
      for (index_t i = 0; i < chunk_ * out_.n; ++i) {
        float* const to = static_cast<float*>(dst_.view().data) + (i % out_.n * step.batch) +
                          ((first + (i / out_.n)) * step.pixel);
        for (index_t c = 0; c < out_.c; ++c) to[c * step.plane] = products[(i * out_.c) + c];
      }
      first += chunk_;
    }
  }

  [[nodiscard]] std::vector<float> result() const { return dst_.values(); }

 private:
  [[nodiscard]] bool channels_last() const { return src_.view().layout.is_channels_last(); }

  // In the order in which `gather` copies the inputs.
  [[nodiscard]] std::vector<float> chunk_weights(const operands& given, index_t first) const {
    const index_t taps = w_.window * w_.window;
    std::vector<float> weights(static_cast<std::size_t>(chunk_ * depth_ * out_.c));
    for (index_t row = 0; row < chunk_ * depth_; ++row) {
      const index_t k = row % depth_;
      const index_t place = row - k + (channels_last() ? (k % taps * w_.input.c) + (k / taps) : k);
      std::copy_n(given.filter.begin() + (((first * depth_) + row) * out_.c), out_.c,
                  weights.begin() + (place * out_.c));
    }
    return weights;
  }

  void gather(index_t position, index_t n, float* to) const {
    const ops::strides& step = src_.view().strides;
    const index_t top = (position / out_.w * w_.stride) - w_.pad;
    const index_t left = (position % out_.w * w_.stride) - w_.pad;
    const index_t first = std::clamp<index_t>(-left, 0, w_.window);
    const index_t count = std::clamp<index_t>(w_.input.w - left, first, w_.window) - first;
    if (count < w_.window || top < 0 || top + w_.window > w_.input.h) std::fill_n(to, depth_, 0.0F);
    for (index_t plane = 0; plane < (channels_last() ? 1 : w_.input.c); ++plane) {
      for (index_t y = top; y < top + w_.window; ++y, to += w_.window * step.pixel) {
        if (y < 0 || y >= w_.input.h) continue;
        const float* const from = static_cast<const float*>(src_.view().data) + (n * step.batch) +
                                  (plane * step.plane) + (y * step.row) +
                                  ((left + first) * step.pixel);
        std::copy_n(from, count * step.pixel, to + (first * step.pixel));
      }
    }
  }

  const workload& w_;
  ops::shape out_;
  index_t depth_;
  index_t chunk_;
  laid_out src_;
  laid_out dst_;
  dnnl::memory columns_;
  dnnl::memory products_;
  dnnl::memory bias_;
  dnnl::matmul product_;
  std::vector<std::unordered_map<int, dnnl::memory>> steps_;
};

}  // namespace

void add_onednn_local(const operands& given, candidates& all) {
  const ops::shape out = given.work.output();
  const auto add = [&](ops::layout order, index_t chunk, bool packs_weights) {
    const auto local = std::make_shared<im2col_local>(given, order, chunk, packs_weights);
    all.push_back({std::string("im2col + oneDNN ") + order.name() + ", " + std::to_string(chunk) +
                       " positions" + (packs_weights ? ", packed" : ""),
                   order == ops::nchw{} ? side::nchw_peer : side::peer, [local] { local->run(); },
                   [local] { return local->result(); }});
  };
  for (const index_t chunk : {index_t{1}, out.w, out.h * out.w}) {
    add(ops::nhwc{}, chunk, false);
    add(ops::nhwc{}, chunk, true);
  }
  add(ops::nchw{}, 1, true);
  add(ops::nchw{}, out.w, true);
}

}  // namespace bench
