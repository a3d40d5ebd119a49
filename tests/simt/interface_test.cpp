// What host code sees of a GPU backend: streams, errors, labelled weights, far offsets, and the
// demo's pipeline. This file has no kernels; it links to the shims.
#include <sys/mman.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "conv/generate.hpp"
#include "demo/pipeline.hpp"
#include "simt/backend.hpp"
#include "simt/stream.hpp"
#include "support/check.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)

template <class Dtype, class Layout = ops::nchw>
using device_view = ops::view<Dtype, Layout, ops::memory::device>;
template <class Dtype>
using device_filter = ops::filter_view<Dtype, ops::memory::device>;

struct box_sum {
  static constexpr ops::shape size{1, 2, 3, 3};
  std::vector<float> src = std::vector<float>(18, 1);
  std::vector<float> filter = std::vector<float>(18, 1);
  std::vector<float> bias{10, 20};
  std::vector<float> dst{-1, -1};

  ops::status run(simt::stream& stream) {
    return ops::run_depthwise<simt::backend>(
        device_view<const ops::f32>(src.data(), size),
        device_filter<const ops::f32>(filter.data(), {2, 1, 3, 3}), std::span(bias),
        device_view<ops::f32>(dst.data(), {1, 2, 1, 1}), {}, &stream);
  }
};

// Reserves addresses without memory, so that a few elements can lie far apart.
class sparse_memory {
 public:
  explicit sparse_memory(std::size_t bytes)
      : bytes_(bytes),
        first_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    require(first_ != MAP_FAILED, "mmap failed");
  }
  sparse_memory(const sparse_memory&) = delete;
  sparse_memory& operator=(const sparse_memory&) = delete;
  ~sparse_memory() { munmap(first_, bytes_); }

  [[nodiscard]] void* data() const { return first_; }

 private:
  std::size_t bytes_;
  void* first_;
};

// A copy of a tensor in which one axis steps over more than 2^32 elements.
class far_tensor {
 public:
  far_tensor(const test_tensor& near, index_t ops::strides::* axis)
      : near_(near), view_(near.view()), memory_(std::size_t{1} << 38) {
    if (axis != &ops::strides::plane || !view_.layout.is_channels_last())
      view_.strides.*axis = (index_t{1} << 32) + 4096;
    view_.data = memory_.data();
    view_.space = ops::memory::device;
    for_each_index(near.shape(), [&](const ops::shape& at) {
      write_element(view_.data, view_.dtype, offset_in(view_, at), near.get(at));
    });
  }

  [[nodiscard]] const ops::any_view& view() const { return view_; }
  void require_same_as_near() const {
    for_each_index(view_.shape, [&](const ops::shape& at) {
      require(read_element(view_.data, view_.dtype, offset_in(view_, at)) == near_.get(at),
              "an element differs");
    });
  }

 private:
  const test_tensor& near_;
  ops::any_view view_;
  sparse_memory memory_;
};

constexpr std::array far_axes{&ops::strides::batch, &ops::strides::plane, &ops::strides::row};

// The demo's memory, with host vectors as device memory.
struct executor_memory : demo::host_memory {
  static constexpr ops::memory space = ops::memory::device;
  simt::stream stream;

  ops::stream_ref callers_stream() { return &stream; }
  void wait() { stream.wait(); }
};

}  // namespace

TEST_CASE("a one-call form queues all on the caller's stream") {
  box_sum call;
  simt::stream stream;
  require_success(call.run(stream));
  CHECK(call.dst == std::vector<float>{-1, -1});
  stream.wait();
  CHECK(call.dst == std::vector<float>{19, 29});
  CHECK(stream.allocations == 1);
}

TEST_CASE("a failure of the runtime comes back, whichever call fails") {
  simt::stream counting;
  box_sum counted;
  require_success(counted.run(counting));
  counting.wait();
  REQUIRE(counting.launches == 3);
  for (int successes = 0; successes < counting.launches; ++successes) {
    box_sum call;
    simt::stream stream;
    stream.calls_until_failure = successes;
    check_error(call.run(stream), ops::errc::device_failure, "told to fail");
    stream.wait();
    CHECK(call.dst == std::vector<float>{-1, -1});
  }
}

TEST_CASE("weights on a device are recognised without reading them") {
  box_sum call;
  using kernel = ops::depthwise<ops::f32, ops::nchw, simt::backend>;
  const auto plan = kernel::plan({.input = box_sum::size, .window = 3});
  const guarded_buffer storage(plan->packed_bytes());
  simt::stream stream;
  stream.close_memory(storage.bytes());
  const auto weights =
      plan->pack({call.filter.data(), plan->filter_shape()}, storage.bytes(), &stream);
  const auto run = [&](const auto& other, const ops::packed_weights& packed) {
    return other->run({call.src.data(), box_sum::size}, packed,
                      {call.dst.data(), plan->output_shape()}, {.stream = &stream});
  };
  using enum ops::errc;
  check_error(run(kernel::plan({.input = box_sum::size, .window = 3, .flip = true}), *weights),
              wrong_weights, "flip");
  check_error(run(plan, ops::packed_weights(weights->bytes())), wrong_weights, "memory");
  check_error(
      run(ops::depthwise<ops::f32, ops::nchw, ops::reference>::plan({box_sum::size, 3}), *weights),
      wrong_weights, "memory");
  require_success(run(plan, *weights));
  stream.wait();
  CHECK(call.dst == std::vector<float>{9, 9});
  CHECK(stream.allocations == 0);
}

TEST_CASE("scales of many channels reach the device") {
  conv_operands operands({.types = {ops::qs8{}, ops::qs8{}, ops::f32{}},
                          .input = {1, 2000, 1, 1},
                          .quantization = {{1}}});
  operands.input.fill([](const ops::shape&) { return 1; });
  operands.fill_filter([](const tap&) { return 1; });
  for (int c = 1; c <= 2000; ++c) operands.filter_scales.push_back(static_cast<float>(c));
  require_success(run_conv(subject_of(engine::simt32), operands));
  for_each_index(operands.output.shape(), [&](const ops::shape& at) {
    REQUIRE(operands.output.get(at) == static_cast<double>(at.c + 1));
  });
}

TEST_CASE("convolutions reach past 32-bit offsets") {
  check_property(200, [] {
    conv_problem p{pick_from(all_families), pick_from(all_roles)};
    p.layout = pick_from(conv_layouts());
    p.input = {p.kind == family::local ? pick(8, 9) : 2, 8, 3, 4};
    p.outputs = 8;
    p.window = p.kind == family::conv1x1 ? 1 : 3;
    p.padding = p.window.h / 2;
    p.stride = pick(1, 2);
    note(p.describe());
    conv_operands near(p);
    for (const test_tensor* each : {&near.input, &near.output, &near.filter}) {
      each->fill([](const ops::shape& at) {
        return static_cast<double>((at.n + (2 * at.c) + (3 * at.h) + at.w) % 5);
      });
    }
    const far_tensor input(near.input, pick_from(far_axes));
    const far_tensor output(near.output, pick_from(far_axes));
    std::vector<float> filter(near.filter.bytes().size() / 4);
    std::memcpy(filter.data(), near.filter.view().data, near.filter.bytes().size());
    require_success(run_conv(subject_of(engine::reference), near));

    const subject on = subject_of(engine::simt32);
    const ops::any_filter weights(filter.data(), ops::f32{}, p.filter(), near.format, {},
                                  ops::memory::device);
    std::vector<std::byte> workspace(1 << 16);
    simt::stream stream;
    const ops::context resources{.workspace = workspace, .stream = &stream};
    const bool forward = p.pass == role::forward;
    require_success(
        p.pass == role::backward_filter
            ? on.plan_filter_gradient(p)->run(input.view(), output.view(), weights, resources)
            : on.plan_conv(p)->run((forward ? input : output).view(), weights, {},
                                   (forward ? output : input).view(), resources));
    stream.wait();
    input.require_same_as_near();
    output.require_same_as_near();
    require(std::memcmp(filter.data(), near.filter.view().data, near.filter.bytes().size()) == 0,
            "the filter differs");
  });
}

TEST_CASE("relayout and rotate reach past 32-bit offsets") {
  check_property(100, [] {
    const bool turns = one_in(2);
    ops::layout_pair order = pick_from(layouts_of<ops::relayout>);
    if (turns) order.dst = order.src;
    const ops::shape size{2, 6, 5, 5};
    const test_tensor src(ops::i8{}, order.src, size);
    const test_tensor dst(ops::i8{}, order.dst, size);
    note(src.describe() + " to " + dst.describe());
    src.randomize(pick_seed());
    const far_tensor from(src, pick_from(far_axes));
    const far_tensor to(dst, pick_from(far_axes));
    simt::stream stream;
    const auto run = [&](engine which, const ops::any_view& in, const ops::any_view& out) {
      require_success(turns ? plan_on<ops::rotate>(which, ops::i8{}, order, {size})
                                  ->run(in, out, {.stream = &stream})
                            : plan_on<ops::relayout>(which, ops::i8{}, order, {size})
                                  ->run(in, out, {.stream = &stream}));
    };
    run(engine::reference, src.view(), dst.view());
    run(engine::simt32, from.view(), to.view());
    stream.wait();
    to.require_same_as_near();
  });
}

TEST_CASE("the demo's pipeline gives the reference's picture") {
  const ops::shape size{1, 3, 21, 34};
  std::vector<std::uint8_t> pixels(3 * 21 * 34);
  for (std::size_t i = 0; i < pixels.size(); ++i)
    pixels[i] = static_cast<std::uint8_t>(100 + (i * i % 50));
  demo::pipeline<simt::backend, executor_memory> on_device;
  demo::pipeline<ops::reference> on_host;
  const auto got = on_device.all_stages({size, pixels}).elements;
  const auto expected = on_host.all_stages({size, pixels}).elements;
  CHECK(demo::largest_difference(got, expected) <= 1);
  CHECK(got != std::vector<std::uint8_t>(got.size(), got[0]));
}
