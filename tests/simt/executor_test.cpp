// The executor catches the faults that it is there to catch, in a kernel that is otherwise right.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "simt/platform.hpp"
#include "support/check.hpp"
#include "support/guarded_buffer.hpp"

namespace {

using namespace opkiln::detail::on_simt;  // NOLINT(google-build-using-namespace)
using ops::index_t;

enum class fault : std::uint8_t {
  none,
  no_barrier,
  barrier_in_branch,
  shuffle_in_branch,
  past_shared,
  past_global,
  misaligned
};

// Each thread takes the value of the one before it, through shared memory.
struct pass_on {
  static constexpr int threads = 128;
  static constexpr int resident = 1;
  float* values;
  fault planted;

  void run(index_t /*task*/) const {
    const int i = thread_index();
    auto* const staged = shared_at<float>(0);
    staged[planted == fault::past_shared ? i + 1 : i] =
        values[planted == fault::past_global ? i + 1 : i];
    if (planted == fault::misaligned && i == 0) static_cast<void>(load_quad(values + 1));
    if (planted == fault::shuffle_in_branch && i % 2 == 0) static_cast<void>(shuffle_xor(0, 1));
    if (planted != fault::no_barrier && (planted != fault::barrier_in_branch || i < 64)) barrier();
    values[i] = staged[i == 0 ? 0 : i - 1];
  }
};

bool passes_on(const simt::machine& on, fault planted) {
  std::vector<float> values(pass_on::threads);
  std::iota(values.begin(), values.end(), 0.0F);
  simt::stream stream(on);
  testing::require_success(
      launch(pass_on{values.data(), planted}, 1, &stream, 4 * pass_on::threads));
  stream.wait();
  bool right = true;
  for (std::size_t i = 1; i < values.size(); ++i)
    right = right && values[i] == static_cast<float>(i - 1);
  return right;
}

// The library's own kernel, on one whole tile.
bool rotates_on(const simt::machine& on) {
  constexpr std::size_t side = 32;
  std::vector<float> src(side * side);
  std::vector<float> dst(src.size());
  std::iota(src.begin(), src.end(), 0.0F);
  using image = ops::view<ops::f32, ops::nhwc, ops::memory::device>;
  const ops::shape size{1, 1, side, side};
  simt::stream stream(on);
  testing::require_success(ops::run_rotate<simt::backend>(image(src.data(), size),
                                                          image(dst.data(), size), {}, &stream));
  stream.wait();
  bool right = true;
  for (std::size_t i = 0; i < dst.size(); ++i)
    right = right && dst[i] == src[((side - 1 - (i % side)) * side) + (i / side)];
  return right;
}

// What a child process prints before it dies, or "" if it lives.
std::string last_words(const std::function<void()>& act) {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const pid_t child = fork();
  if (child == 0) {
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    act();
    _exit(0);
  }
  close(ends[1]);
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = read(ends[0], buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), static_cast<std::size_t>(count));
  }
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  return status == 0 ? "" : text;
}

#ifdef __SANITIZE_ADDRESS__
constexpr bool is_sanitized = true;
#else
constexpr bool is_sanitized = false;
#endif

struct count_tasks {
  static constexpr int threads = 1;
  static constexpr int resident = 1;
  index_t* total;

  void run(index_t task) const { *total += task; }
};

}  // namespace

TEST_CASE("the executor catches a removed barrier, in one of the thread orders") {
  for (const int warp : {32, 64}) {
    CHECK(passes_on({warp, false}, fault::none));
    CHECK(passes_on({warp, true}, fault::none));
    CHECK(passes_on({warp, false}, fault::no_barrier));  // Why one order is not enough.
    CHECK_FALSE(passes_on({warp, true}, fault::no_barrier));
  }
}

TEST_CASE("the executor catches either barrier removed from rotate") {
  for (const int warp : {32, 64}) {
    CHECK(rotates_on({warp}));
    CHECK_FALSE(rotates_on({.warp_size = warp, .ignored_barrier = 0}));
    CHECK_FALSE(rotates_on({.warp_size = warp, .ignored_barrier = 1}));
  }
}

TEST_CASE("the executor catches threads that wait alone") {
  CHECK_THROWS_WITH(passes_on({}, fault::barrier_in_branch),
                    "only a part of a block reached a barrier");
  CHECK_THROWS_WITH(passes_on({}, fault::shuffle_in_branch),
                    "only a part of a warp reached a shuffle");
  CHECK(passes_on({}, fault::none));
}

TEST_CASE("the executor catches overruns and misaligned vectors" * doctest::skip(!is_sanitized)) {
  const auto report = [](fault planted) { return last_words([=] { passes_on({}, planted); }); };
  CHECK(report(fault::none).empty());
  CHECK(report(fault::past_shared).find("heap-buffer-overflow") != std::string::npos);
  CHECK(report(fault::past_global).find("heap-buffer-overflow") != std::string::npos);
  CHECK(last_words([] { rotates_on({.shared_shortfall = 64}); }).find("heap-buffer-overflow") !=
        std::string::npos);
  CHECK(report(fault::misaligned).find("misaligned address") != std::string::npos);
}

TEST_CASE("the host faults on device memory") {
  const testing::guarded_buffer memory(16);
  const auto touch = [&] { *static_cast<volatile std::byte*>(memory.data()) = {}; };
  simt::stream stream;
  stream.close_memory(memory.bytes());
  CHECK_FALSE(last_words(touch).empty());
  stream.wait();
  CHECK(last_words(touch).empty());
}

TEST_CASE("the executor refuses launches past the limits") {
  CHECK(simt::refusal_of({0x3FFFFF, 1024, 48 * 1024}) == nullptr);
  for (const simt::grid& size : {simt::grid{1, 1025}, {0, 32}, {0x80000000, 1}, {0x400000, 1024}}) {
    CHECK(simt::refusal_of(size) != nullptr);
  }
  simt::stream stream;
  testing::check_error(launch(pass_on{}, 1, &stream, most_shared_bytes + 1),
                       ops::errc::device_failure, "48 KB of shared memory");
}

TEST_CASE("tasks past one grid take several launches") {
  constexpr index_t tasks = most_blocks + 3;
  index_t total = 0;
  simt::stream stream;
  testing::require_success(launch(count_tasks{&total}, tasks, &stream));
  stream.wait();
  CHECK(stream.launches == 2);
  CHECK(total == tasks * (tasks - 1) / 2);
}

TEST_CASE("dividers are exact over their whole range") {
  testing::check_property(3000, [] {
    const auto pick_below = [](index_t bits) {
      const index_t top = (index_t{1} << testing::pick(0, bits - 1)) - 1;
      const index_t anywhere = testing::pick(0, top);
      return top + testing::pick_from(std::array{anywhere, top + 1, index_t{0}, index_t{1}});
    };
    const auto check = [&]<class Integer>(Integer /*kind*/, index_t bits) {
      const auto divisor = static_cast<Integer>(std::max<index_t>(pick_below(bits), 1));
      const auto value = static_cast<Integer>(pick_below(bits));
      // Just below a multiple, a reciprocal's error shows first.
      for (const Integer each : {value, std::max<Integer>((value / divisor * divisor) - 1, 0)}) {
        Integer rest = each;
        const Integer remainder = basic_divider<Integer>(divisor).take(rest);
        testing::require(rest == each / divisor && remainder == each % divisor,
                         "a quotient is wrong");
      }
    };
    check(int{}, 31);
    check(index_t{}, 63);
  });
}

namespace {

// Each block takes the next place in a list.
struct note_block {
  static constexpr int threads = 1;
  static constexpr int resident = 1;
  index_t** next;

  void run(index_t task) const { *(*next)++ = task; }
};

}  // namespace

TEST_CASE("the executor can run blocks in any order") {
  const auto order_on = [](const simt::machine& on) {
    std::vector<index_t> order(20);
    index_t* next = order.data();
    simt::stream stream(on);
    testing::require_success(launch(note_block{&next}, std::ssize(order), &stream));
    stream.wait();
    return order;
  };
  const std::vector<index_t> shuffled = order_on({.shuffles_blocks = true});
  CHECK(std::ranges::is_sorted(order_on({})));
  CHECK(std::ranges::is_sorted(order_on({.reversed = true}), std::greater{}));
  CHECK(std::ranges::is_permutation(shuffled, order_on({})));
  CHECK(shuffled != order_on({.shuffles_blocks = true}));
}
