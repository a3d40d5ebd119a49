// A tensor in one of opkiln's layouts, made from and read as NCHW floats.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <ops/view.hpp>

#include "operands.hpp"

namespace bench {

class laid_out {
 public:
  laid_out(ops::dtype type, ops::layout order, const ops::shape& size,
           const std::vector<float>& values = {})
      : memory_(allocate(order.dense_elements(size) * static_cast<std::size_t>(type.bits() / 8))),
        view_(memory_.get(), type, order, size) {
    if (values.empty()) return;
    for_each_element([&]<class Element>(Element& element, std::size_t i) {
      element = static_cast<Element>(values[i]);
    });
  }

  [[nodiscard]] const ops::any_view& view() const { return view_; }

  [[nodiscard]] std::vector<float> values() const {
    std::vector<float> all(static_cast<std::size_t>(count_of(view_.shape)));
    for_each_element(
        [&](const auto& element, std::size_t i) { all[i] = static_cast<float>(element); });
    return all;
  }

 private:
  template <class Visit>
  void for_each_element(const Visit& visit) const {
    const auto each = [&]<class Element>(Element* first) {
      const index_t block = view_.layout.block();
      const ops::strides& step = view_.strides;
      std::size_t i = 0;
      for_each_index({view_.shape.n, view_.shape.c, view_.shape.h, 1}, [&](const ops::shape& at) {
        Element* const row = first + (at.n * step.batch) + (at.c / block * step.plane) +
                             (at.c % block) + (at.h * step.row);
        for (index_t x = 0; x < view_.shape.w; ++x) visit(row[x * step.pixel], i++);
      });
    };
    const ops::dtype type = view_.dtype;
    if (type == ops::f32{}) return each(static_cast<float*>(view_.data));
    if (type == ops::f16{}) return each(static_cast<ops::float16*>(view_.data));
    if (type == ops::bf16{}) return each(static_cast<ops::bfloat16*>(view_.data));
    if (type.bits() == 32) return each(static_cast<std::int32_t*>(view_.data));
    if (type.lowest() < 0) return each(static_cast<std::int8_t*>(view_.data));
    each(static_cast<std::uint8_t*>(view_.data));
  }

  std::shared_ptr<std::byte> memory_;
  ops::any_view view_;
};

inline ops::dtype dtype_of(const workload& w) {
  if (w.is_quantized()) return ops::qs8{};
  if (w.element_bytes() == 1) return w.dtype == "u8" ? ops::dtype(ops::u8{}) : ops::i8{};
  if (w.element_bytes() == 2) return w.dtype == "f16" ? ops::dtype(ops::f16{}) : ops::bf16{};
  return ops::f32{};
}

}  // namespace bench
