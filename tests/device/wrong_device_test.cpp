// The vendors' own builds of the kernels, on the double of their runtimes: a GPU without code, and
// DLPack tensors of another vendor or another GPU, are refused.
#include <doctest/doctest.h>

#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include <ops/backend/reference.hpp>
#include <ops/c/dlpack.hpp>
#include <ops/message.hpp>
#include <ops/rotate.hpp>

#include "device/runtime_double.hpp"

namespace {

namespace ops = opkiln;
using testing::the_runtime;

template <class Backend>
using turn = ops::rotate<ops::u8, ops::nhwc, Backend>;

template <class Backend>
ops::status plan_after(int error_for_code) {
  the_runtime = {.current_device = 1, .error_for_code = error_for_code};
  return turn<Backend>::plan({.input = {1, 1, 2, 2}}).error();
}

bool has(const std::string& text, const char* words) {
  return text.find(words) != std::string::npos;
}

// The message of a run whose input lies on `device`, while GPU 1 is current. Empty on success.
std::string run_from(const char* backend, DLDevice device) {
  using library =
      ops::c_interface<ops::kernel_set<turn<ops::cuda>, turn<ops::hip>, turn<ops::reference>>,
                       ops::with_dlpack>;
  the_runtime = {.current_device = 1};
  const opkiln_kernel kernel{"rotate", "u8", "nhwc", backend};
  opkiln_problem problem{};
  problem.struct_size = sizeof problem;
  problem.input = {1, 1, 2, 2};
  opkiln_plan plan{};
  opkiln_error error{};
  REQUIRE(library::plan(&plan, &kernel, &problem, &error) == OPKILN_OK);

  std::array<std::uint8_t, 4> src{};
  std::array<std::uint8_t, 4> dst{};
  std::array<std::int64_t, 4> shape{1, 2, 2, 1};
  const DLTensor tensor{src.data(), device, 4, {kDLUInt, 8, 1}, shape.data(), nullptr, 0};
  opkiln_arguments arguments{};
  arguments.struct_size = sizeof arguments;
  arguments.src.dl_tensor = &tensor;
  arguments.dst.data = dst.data();
  const auto code = static_cast<ops::errc>(library::run(&plan, &arguments, nullptr, &error));
  if (code == ops::errc::ok) return {};
  CHECK(code == ops::errc::invalid_tensor);
  CHECK(the_runtime.launches == 0);
  return error.message;
}

}  // namespace

TEST_CASE("plan refuses a GPU for which the kernel has no code") {
  // Both runtimes give these numbers to their errors.
  constexpr int out_of_memory = 2;
  constexpr int invalid_function = 98;
  constexpr int no_binary = 209;
  for (const int error : {invalid_function, no_binary}) {
    for (const ops::status& outcome : {plan_after<ops::cuda>(error), plan_after<ops::hip>(error)}) {
      CHECK(outcome.code() == ops::errc::no_device);
      CHECK(has(ops::message(outcome), "no code for GPU 1"));
    }
  }
  CHECK(has(ops::message(plan_after<ops::cuda>(no_binary)), "compile it for sm_87"));
  CHECK(plan_after<ops::cuda>(0).code() == ops::errc::ok);
  CHECK(plan_after<ops::hip>(0).code() == ops::errc::ok);
  CHECK(plan_after<ops::cuda>(out_of_memory).code() == ops::errc::out_of_memory);
  CHECK(plan_after<ops::hip>(out_of_memory).code() == ops::errc::out_of_memory);
}

TEST_CASE("a DLPack tensor must be in memory of the kernel's vendor") {
  struct served {
    DLDeviceType memory;
    bool host, cuda, hip;
  };
  for (const served& each : {served{kDLCPU, true, false, false},
                             {kDLCUDA, false, true, false},
                             {kDLCUDAHost, true, true, false},
                             {kDLCUDAManaged, true, true, false},
                             {kDLROCM, false, false, true},
                             {kDLROCMHost, true, false, true},
                             {kDLVulkan, false, false, false}}) {
    const int id = each.memory == kDLCUDA || each.memory == kDLROCM ? 1 : 0;
    for (const auto& [backend, is_served] :
         {std::pair{"reference", each.host}, {"cuda", each.cuda}, {"hip", each.hip}}) {
      const std::string said = run_from(backend, {each.memory, id});
      INFO(std::string(backend), " with type ", static_cast<int>(each.memory), ": ", said);
      CHECK((is_served ? said.empty() : has(said, "src: its DLPack device type")));
    }
  }
}

TEST_CASE("a DLPack tensor must be on the current GPU") {
  const char* const refusal = "src: its DLPack device_id is 0, but the current device is 1";
  CHECK(run_from("cuda", {kDLCUDA, 0}) == refusal);
  CHECK(run_from("hip", {kDLROCM, 0}) == refusal);
  CHECK(run_from("cuda", {kDLCUDA, 1}).empty());
  CHECK(the_runtime.launches == 1);
}
