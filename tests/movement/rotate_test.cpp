// Rotation against the reference, against its definition, and full circle.
#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include <ops/rotate.hpp>

#include "movement/generate.hpp"
#include "support/check.hpp"
#include "support/subject.hpp"
#include "support/test_tensor.hpp"
#include "support/threads.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)

test_tensor turned(engine which, const test_tensor& src, ops::rotation direction,
                   const placement& where = {}, ops::executor_ref threads = {}) {
  const ops::any_view& view = src.view();
  const auto plan = plan_on<ops::rotate>(which, view.dtype, view.layout, {src.shape(), direction});
  require_success(plan);
  test_tensor dst(view.dtype, view.layout, plan->output_shape(), where);
  const auto on = stage_of(which);
  require_success(
      on->finished(plan->run(on->view_of(src), on->view_of(dst), on->lend({}, threads))));
  require(dst.gaps_are_untouched(), "wrote beside the result, or in its gaps");
  return dst;
}

test_tensor pick_image() {
  const ops::layout order = one_in(3) ? pick_from(layouts_of<ops::rotate>).src : ops::nhwc{};
  ops::shape size = pick_image_shape();
  if (one_in(2)) size = {size.n, pick(1, 4), pick(1, 150), pick(1, 150)};
  test_tensor image(pick_from(signatures_of<ops::rotate>).src, order, size, pick_placement());
  image.randomize(pick_seed());
  note(image.describe());
  return image;
}

void turns_as_the_reference_does(engine which) {
  check_property(500, [&] {
    const test_tensor src = pick_image();
    const auto direction = static_cast<ops::rotation>(pick(0, 2));
    note("rotation " + std::to_string(static_cast<int>(direction)));
    racing_executor threads(static_cast<int>(pick(1, 3)));
    require_same(turned(which, src, direction, pick_placement(), threads),
                 turned(engine::reference, src, direction));
  });
}

void goes_full_circle(engine which) {
  check_property(60, [&] {
    using enum ops::rotation;
    const test_tensor src = pick_image();
    const test_tensor quarter = turned(which, src, clockwise);
    const test_tensor two = turned(which, quarter, clockwise);
    require_same(turned(which, quarter, counterclockwise), src);
    require_same(turned(which, src, half), two);
    require_same(turned(which, turned(which, two, clockwise), clockwise), src);
  });
}

using six = std::array<std::uint8_t, 6>;

test_tensor one_to_six() {
  test_tensor image(ops::u8{}, ops::nhwc{}, {1, 1, 2, 3});
  image.fill([](const ops::shape& at) { return (3 * at.h) + at.w + 1; });
  return image;
}

six bytes_of(const test_tensor& image) { return *static_cast<const six*>(image.view().data); }

void turns_the_right_way(engine which) {
  using enum ops::rotation;
  for (const auto& [direction, expected] : {std::pair{clockwise, six{4, 1, 5, 2, 6, 3}},
                                            std::pair{counterclockwise, six{3, 6, 2, 5, 1, 4}},
                                            std::pair{half, six{6, 5, 4, 3, 2, 1}}}) {
    CHECK(bytes_of(turned(which, one_to_six(), direction)) == expected);
  }
}

void refuses_its_own_input(engine which) {
  const test_tensor image = one_to_six();
  const auto plan = plan_on<ops::rotate>(which, ops::u8{}, ops::nhwc{}, {image.shape()});
  check_error(
      plan->run(image.view(), {image.view().data, ops::u8{}, ops::nhwc{}, plan->output_shape()}),
      ops::errc::overlap, "dst overlaps src");
  CHECK(bytes_of(image) == six{1, 2, 3, 4, 5, 6});
}

}  // namespace

TEST_AGAINST_REFERENCE("rotate agrees with the reference", turns_as_the_reference_does)
TEST_EVERYWHERE("four quarter turns change nothing", goes_full_circle)
TEST_EVERYWHERE("rotate turns the right way", turns_the_right_way)
TEST_ON_EACH_ENGINE("rotate refuses to write onto its input", refuses_its_own_input)
