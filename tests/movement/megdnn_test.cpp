// MegDNN's 32 modes against their index maps, written out here as axis splits and permutations.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "support/check.hpp"
#include "support/subject.hpp"
#include "support/test_tensor.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)
using ops::megdnn::physical_shape;
using ops::megdnn::relayout_mode;
using ops::megdnn::relayout_param;
using enum relayout_mode;
using axes = std::vector<index_t>;

index_t blocks(index_t count, index_t block) { return (count + block - 1) / block; }

struct mode_case {
  axes src;
  axes dst;
  // Where a source element goes, or nowhere.
  std::function<axes(const axes&)> place;
  std::size_t src_row_axes = 0;
  std::size_t dst_row_axes = 0;
};

mode_case from_planar(relayout_param& param) {
  const relayout_mode mode = param.mode;
  const index_t n = pick(1, 3);
  const index_t h = pick(1, 5);
  const index_t w = pick(1, 21);
  index_t c = mode == NCHW_NCHW4_IC_SMALL ? pick(1, 4)
              : mode == NHWC_NHWCD4       ? 4 * pick(1, 5)
                                          : pick(1, 70);
  const std::size_t rows = mode == NHWC_NHWCD4I || mode == NCHW_NHWCD4I ? 2 : 0;
  switch (mode) {
    case NCHW_NHWC:
      return {
          {n, c, h, w}, {n, h, w, c}, [](const axes& i) { return axes{i[0], i[2], i[3], i[1]}; }};
    case NHWC_NCHW:
      return {
          {n, h, w, c}, {n, c, h, w}, [](const axes& i) { return axes{i[0], i[3], i[1], i[2]}; }};
    case NHWC_NHWCD4:
    case NHWC_NHWCD4I:
      return {{n, h, w, c},
              {n, h, blocks(c, 4), w, 4},
              [](const axes& i) { return axes{i[0], i[1], i[3] / 4, i[2], i[3] % 4}; },
              0,
              rows};
    case NCHW_NHWCD4:
    case NCHW_NHWCD4I:
      return {{n, c, h, w},
              {n, h, blocks(c, 4), w, 4},
              [](const axes& i) { return axes{i[0], i[2], i[1] / 4, i[3], i[1] % 4}; },
              0,
              rows};
    default:
      break;
  }
  const index_t block = mode == NCHW_NCHW88 ? 8 : mode == NCHW_NCHW64 ? 64 : 4;
  if (mode == NCHW_NCHW4) param.group = pick(1, 3);
  const index_t each = c;
  c *= param.group;
  return {{n, c, h, w}, {n, param.group * blocks(each, block), h, w, block}, [=](const axes& i) {
            return axes{i[0], (i[1] / each * blocks(each, block)) + (i[1] % each / block), i[2],
                        i[3], i[1] % each % block};
          }};
}

mode_case from_blocked(relayout_param& param) {
  const relayout_mode mode = param.mode;
  const index_t n = pick(1, 3);
  const index_t h = pick(1, 5);
  const index_t w = pick(1, 21);
  const index_t b = pick(1, mode == NCHW64_NCHW ? 2 : 6);
  const std::size_t rows = mode == NHWCD4I_NHWC || mode == NHWCD4I_NCHW ? 2 : 0;
  switch (mode) {
    case NHWCD4_NHWC:
    case NHWCD4I_NHWC:
      return {{n, h, b, w, 4},
              {n, h, w, 4 * b},
              [](const axes& i) { return axes{i[0], i[1], i[3], (4 * i[2]) + i[4]}; },
              rows};
    case NHWCD4_NCHW:
    case NHWCD4I_NCHW:
      return {{n, h, b, w, 4},
              {n, 4 * b, h, w},
              [](const axes& i) { return axes{i[0], (4 * i[2]) + i[4], i[1], i[3]}; },
              rows};
    case NCHW4_CHWN4:
      return {{n, b, h, w, 4}, {b, h, w, n, 4}, [](const axes& i) {
                return axes{i[1], i[2], i[3], i[0], i[4]};
              }};
    case CHWN4_NCHW4:
      return {{b, h, w, n, 4}, {n, b, h, w, 4}, [](const axes& i) {
                return axes{i[3], i[0], i[1], i[2], i[4]};
              }};
    default:
      break;
  }
  const index_t block = mode == NCHW88_NCHW ? 8 : mode == NCHW64_NCHW ? 64 : 4;
  if (mode == NCHW4_NCHW) param.group = pick_from(std::array<index_t, 4>{1, 2, 4, b});
  const index_t padded = b * block / param.group;
  const index_t kept = mode == NCHW88_NCHW || one_in(3) ? padded : pick(1, padded);
  if (kept < padded) param.oc = kept * param.group;
  return {{n, b, h, w, block}, {n, kept * param.group, h, w}, [=](const axes& i) {
            const index_t c = (i[1] * block) + i[4];
            return c % padded < kept ? axes{i[0], (c / padded * kept) + (c % padded), i[2], i[3]}
                                     : axes{};
          }};
}

// Of one group, whose source is (o, i, h, w).
mode_case dense_weights(relayout_mode mode, bool whole_inputs) {
  const index_t o = pick(1, 3);
  const index_t i = whole_inputs ? 4 * pick(1, 3) : pick(1, 19);
  const index_t h = pick(1, 3);
  const index_t w = pick(1, 3);
  switch (mode) {
    case INTER_WEIGHT_DENSE:
    case INTER_WEIGHT_DENSEI:
      return {{4 * o, i, h, w},
              {o, h, w, 4 * blocks(i, 4), 4},
              [](const axes& a) { return axes{a[0] / 4, a[2], a[3], a[1], a[0] % 4}; },
              0,
              mode == INTER_WEIGHT_DENSEI ? 3U : 0};
    case INTER_WEIGHT_DENSEI_DOT:
      return {
          {4 * o, i, h, w},
          {o, h, w, blocks(i, 4), 4, 4},
          [](const axes& a) { return axes{a[0] / 4, a[2], a[3], a[1] / 4, a[0] % 4, a[1] % 4}; },
          0,
          3};
    case NCHW_NCHW88_CONV_DENSE_WEIGHT:
      return {{8 * o, i, h, w}, {o, blocks(i, 8), h, w, 8, 8}, [](const axes& a) {
                return axes{a[0] / 8, a[1] / 8, a[2], a[3], a[1] % 8, a[0] % 8};
              }};
    default:
      break;
  }
  const bool small = mode == NCHW_NCHW4_IC_SMALL_CONV_DENSE_WEIGHT;
  const axes src{pick(1, 9), small ? pick(1, 4) : i, h, w};
  return {src,
          {small ? src[0] : 4 * blocks(src[0], 4), blocks(src[1], 4), h, w, 4},
          [](const axes& a) { return axes{a[0], a[1] / 4, a[2], a[3], a[1] % 4}; }};
}

mode_case grouped(mode_case one) {
  const index_t groups = pick(1, 3);
  one.src.insert(one.src.begin(), groups);
  one.dst.insert(one.dst.begin(), groups);
  if (one.dst_row_axes > 0) ++one.dst_row_axes;
  one.place = [within = one.place](const axes& a) {
    axes place = within({a.begin() + 1, a.end()});
    place.insert(place.begin(), a[0]);
    return place;
  };
  return one;
}

mode_case channel_weights(relayout_mode mode) {
  const bool by_eight = mode == NCHW_NCHW88_CONV_CHAN_WEIGHT;
  const axes s{by_eight ? pick(1, 20) : 4 * pick(1, 5), by_eight ? pick(1, 2) : 1,
               by_eight ? pick(1, 3) : 1, pick(1, 5), pick(1, 5)};
  if (by_eight) {
    return {s, {blocks(s[0], 8), s[1], s[2], s[3], s[4], 8}, [](const axes& a) {
              return axes{a[0] / 8, a[1], a[2], a[3], a[4], a[0] % 8};
            }};
  }
  return {s,
          {s[0] / 4, 1, s[3], s[4], 4},
          [](const axes& a) { return axes{a[0] / 4, 0, a[3], a[4], a[0] % 4}; },
          0,
          mode == INTER_WEIGHT_CHANI ? 1U : 0};
}

mode_case pick_case(relayout_param& param) {
  const std::string name =
      ops::megdnn::relayout_mode_names.at(static_cast<std::size_t>(param.mode));
  if (name.find("WEIGHT") == std::string::npos) {
    return name.starts_with("NCHW_") || name.starts_with("NHWC_") ? from_planar(param)
                                                                  : from_blocked(param);
  }
  switch (param.mode) {
    case INTER_WEIGHT_GROUP:
      return grouped(dense_weights(INTER_WEIGHT_DENSE, true));
    case INTER_WEIGHT_GROUPI:
      return grouped(dense_weights(INTER_WEIGHT_DENSEI, true));
    case INTER_WEIGHT_GROUPI_DOT:
      return grouped(dense_weights(INTER_WEIGHT_DENSEI_DOT, true));
    case NCHW_NCHW88_CONV_GROUP_WEIGHT:
      return grouped(dense_weights(NCHW_NCHW88_CONV_DENSE_WEIGHT, false));
    default:
      if (name.find("CHAN") != std::string::npos) return channel_weights(param.mode);
      const mode_case dense = dense_weights(param.mode, false);
      return param.mode == NCHW_NCHW4_WEIGHT && one_in(2) ? grouped(dense) : dense;
  }
}

// A tensor of any rank, with an image's pitch.
struct array {
  array(ops::dtype element, const axes& size, std::size_t row_axes, index_t alignment)
      : type(element), shape(size), steps(size.size()) {
    index_t step = 1;
    for (std::size_t i = size.size(); i-- > 0;) {
      const index_t unit =
          i + 1 == row_axes ? std::max<index_t>(alignment * 8 / type.bits(), 1) : 1;
      steps[i] = unit * blocks(step, unit);
      step = steps[i] * size[i];
      if (type.bits() == 4) step += step % 2;
    }
    memory = guarded_buffer(static_cast<std::size_t>(step * type.bits() / 8));
  }

  [[nodiscard]] index_t offset(const axes& at) const {
    index_t sum = 0;
    for (std::size_t i = 0; i < at.size(); ++i) sum += at[i] * steps[i];
    return sum;
  }
  [[nodiscard]] double get(const axes& at) const {
    return read_element(memory.data(), type, offset(at));
  }
  void set(const axes& at, double value) const {
    write_element(memory.data(), type, offset(at), value);
  }
  void for_each(const std::function<void(const axes&)>& visit) const {
    for (axes at(shape.size()); at[0] < shape[0];) {
      visit(at);
      for (std::size_t i = at.size() - 1; ++at[i] == shape[i] && i > 0; --i) at[i] = 0;
    }
  }

  ops::dtype type;
  axes shape;
  axes steps;
  guarded_buffer memory;
};

void check_mode(engine which, relayout_mode mode) {
  relayout_param param{.mode = mode, .image_pitch_alignment = index_t{1} << pick(0, 7)};
  const mode_case wanted = pick_case(param);
  const bool takes_nibbles = mode >= NCHW_NCHW64 && mode <= NHWC_NCHW;
  const std::array<ops::dtype, 9> types{ops::qa8{}, ops::f32{},  ops::f16{}, ops::i8{}, ops::i16{},
                                        ops::u8{},  ops::qs32{}, ops::qa4{}, ops::qs4{}};
  const ops::dtype from = types.at(static_cast<std::size_t>(pick(0, takes_nibbles ? 8 : 6)));
  const ops::dtype to = from == ops::u8{} ? ops::qs8{} : from;
  const ops::quantizer codes{1, from == ops::qa8{} || from == ops::qa4{} ? 7 : 0};
  const array src(from, wanted.src, wanted.src_row_axes, param.image_pitch_alignment);
  const array got(to, wanted.dst, wanted.dst_row_axes, param.image_pitch_alignment);
  const array expected(to, wanted.dst, 0, 1);
  note(std::string(from.name()) + " group " + std::to_string(param.group) + " oc " +
       std::to_string(param.oc));
  expected.for_each([&](const axes& at) { expected.set(at, codes.zero_point); });
  index_t count = 0;
  src.for_each([&](const axes& at) {
    const auto value = static_cast<double>(count++ % (from.bits() == 4 ? 7 : 127));
    src.set(at, value);
    if (const axes place = wanted.place(at); !place.empty())
      expected.set(place, from == to ? value : value - 128);
  });

  const auto made = ops::megdnn::deduce(param, physical_shape(wanted.src), to);
  require_success(made);
  require(made->shape == physical_shape(wanted.dst) && made->bytes == got.memory.bytes().size(),
          "deduce is wrong");
  const auto on = stage_of(which);
  require_success(on->finished(subject_of(which).relayout_format(
      param, {on->place(src.memory.bytes()), from, physical_shape(wanted.src), codes},
      {on->place(got.memory.bytes()), to, made->shape, codes}, on->lend())));
  got.for_each(
      [&](const axes& at) { require(got.get(at) == expected.get(at), "an element is wrong"); });
  require(got.memory.slack_is_intact(), "wrote beside the result");
}

void follows_the_index_maps(engine which) {
  for (std::size_t mode = 0; mode < 32; ++mode) {
    const char* const name = ops::megdnn::relayout_mode_names.at(mode);
    INFO(std::string(name));
    check_property(25, [&] { check_mode(which, static_cast<relayout_mode>(mode)); }, name);
  }
}

}  // namespace

TEST_EVERYWHERE("MegDNN's modes follow their index maps", follows_the_index_maps)

TEST_CASE("MegDNN's modes refuse what breaks their requirements") {
  const auto refuses = [](const relayout_param& param, const physical_shape& src,
                          const char* words) {
    const ops::status error = ops::megdnn::deduce(param, src, ops::f32{}).error();
    REQUIRE_FALSE(error);
    check_error(error, error.code(), words);
  };
  refuses({NCHW_NHWC}, {1, 2, 3}, "NCHW_NHWC: the source has 3 axes, but needs 4");
  refuses({NCHW88_NCHW}, {1, 2, 3, 3, 4}, "last axis is 4 long, but must be 8");
  refuses({NHWC_NHWCD4}, {1, 2, 2, 6}, "a multiple of 4 for the channels, but that is 6");
  refuses({NCHW_NCHW4_IC_SMALL}, {1, 5, 2, 2}, "at most 4");
  refuses({NCHW4_NCHW, 9}, {1, 2, 3, 3, 4}, "an oc of at most");
  refuses({NCHW_NCHW4, 0, 4}, {1, 6, 3, 3}, "a group that divides");
  refuses({NCHW64_NCHW, 0, 2}, {1, 2, 3, 3, 64}, "1 for the group");
  refuses({INTER_WEIGHT_GROUP}, {2, 4, 3, 1, 1}, "a multiple of 4 for the inputs");
  refuses({NCHW_NHWCD4I, 0, 1, 48}, {1, 4, 2, 2}, "a power of two");
  refuses({NCHW_NHWC}, {1 << 30, 1 << 30, 1 << 30, 2}, "overflows");
  refuses({static_cast<relayout_mode>(32)}, {1, 1, 1, 1},
          "32 is unknown");  // NOLINT(*EnumCastOutOfRange)

  std::array<float, 32> both{};
  const auto run = subject_of(engine::reference).relayout_format;
  const ops::megdnn::source src{both.data(), ops::f32{}, {4, 1, 1, 1}};
  both[0] = 1;
  check_error(run({INTER_WEIGHT_DENSE}, src, {both.data(), ops::f32{}, {1, 1, 1, 4, 4}}, {}),
              ops::errc::overlap, "dst overlaps src");
  check_error(run({INTER_WEIGHT_DENSE}, src, {&both[16], ops::f32{}, {1, 1, 1, 1, 4}}, {}),
              ops::errc::invalid_tensor, "dst: its shape");
  CHECK(both == std::array<float, 32>{1});
}
