// OpenCV as a peer of rotate, and of relayout between planes and pixels.
#include <opencv2/core.hpp>
#include <string>
#include <vector>

#include "candidate.hpp"
#include "laid_out.hpp"

namespace bench {
namespace {

int type_of(const workload& w, index_t channels) {
  const index_t bytes = w.element_bytes();
  return CV_MAKETYPE(bytes == 4 ? CV_32F : bytes == 2 ? CV_16U : CV_8U, static_cast<int>(channels));
}

cv::Mat matrix_at(const laid_out& whole, index_t offset, index_t rows, index_t columns, int type) {
  const ops::any_view& view = whole.view();
  return {static_cast<int>(rows), static_cast<int>(columns), type,
          static_cast<std::byte*>(view.data) + (offset * view.dtype.bits() / 8)};
}

void add_rotation(const operands& given, candidates& all) {
  const workload& w = given.work;
  const ops::shape size = w.input;
  const laid_out src(dtype_of(w), ops::nhwc{}, size, given.input);
  const laid_out dst(dtype_of(w), ops::nhwc{}, w.output());
  const int type = type_of(w, size.c);
  all.push_back({"OpenCV rotate", side::peer,
                 [=] {
                   for (index_t n = 0; n < size.n; ++n) {
                     const index_t offset = n * src.view().strides.batch;
                     cv::Mat to = matrix_at(dst, offset, size.w, size.h, type);
                     cv::rotate(matrix_at(src, offset, size.h, size.w, type), to,
                                cv::ROTATE_90_CLOCKWISE);
                   }
                 },
                 [dst] { return dst.values(); }});
}

// Each block of channels is a matrix of pixels by channels, and the transpose of its planes.
void add_relayout(const operands& given, bool transposes, candidates& all) {
  const workload& w = given.work;
  const ops::shape size = w.input;
  const index_t run = w.layout.is_channels_last() ? size.c : w.layout.block();
  const bool to_nchw = w.to_nchw;
  if (size.c % run != 0 || (w.layout.order() != "nchw" && w.layout.order() != "nhwc")) return;
  if (!transposes && run > CV_CN_MAX) return;
  const laid_out planar(dtype_of(w), ops::nchw{}, size,
                        to_nchw ? std::vector<float>{} : given.input);
  const laid_out packed(dtype_of(w), w.layout, size, to_nchw ? given.input : std::vector<float>{});
  const index_t pixels = size.h * size.w;
  struct block {
    cv::Mat planes;
    cv::Mat pixels;
    std::vector<cv::Mat> each_plane;
  };
  std::vector<block> blocks;
  for (index_t offset = 0; offset < count_of(size); offset += run * pixels) {
    block next{matrix_at(planar, offset, run, pixels, type_of(w, 1)),
               transposes ? matrix_at(packed, offset, pixels, run, type_of(w, 1))
                          : matrix_at(packed, offset, 1, pixels, type_of(w, run)),
               {}};
    for (int i = 0; i < run; ++i) next.each_plane.push_back(next.planes.row(i));
    blocks.push_back(next);
  }
  all.push_back({transposes ? "OpenCV transpose" : "OpenCV split or merge", side::peer,
                 [=]() mutable {
                   for (block& each : blocks) {
                     if (transposes) {
                       cv::transpose(to_nchw ? each.pixels : each.planes,
                                     to_nchw ? each.planes : each.pixels);
                     } else if (to_nchw) {
                       cv::split(each.pixels, each.each_plane.data());
                     } else {
                       cv::merge(each.each_plane.data(), each.each_plane.size(), each.pixels);
                     }
                   }
                 },
                 [=] { return (to_nchw ? planar : packed).values(); }});
}

}  // namespace

std::string set_up_opencv(const conditions& held) {
  cv::setNumThreads(held.threads);
  return "OpenCV " + cv::getVersionString();
}

void add_opencv(const operands& given, candidates& all) {
  if (given.work.op == operation::relayout) {
    add_relayout(given, true, all);
    add_relayout(given, false, all);
  } else if (given.work.input.c <= CV_CN_MAX) {
    add_rotation(given, all);
  }
}

}  // namespace bench
