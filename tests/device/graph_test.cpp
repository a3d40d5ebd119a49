// What only a real card shows: runs can be captured in a graph, in the mode that forbids waiting
// and allocating, and the runtime's errors come back as values.
#include <cstddef>
#include <vector>

#include "conv/generate.hpp"
#include "device/stages.hpp"
#include "gpu/vendor.hpp"
#include "support/check.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)

void replays_from_a_graph(engine which) {
  check_property(60, [&] {
    conv_problem problem{pick_from(all_families), pick_from(all_roles)};
    problem.layout = pick_from(conv_layouts());
    conv_operands operands(pick_geometry(problem, 100'000));
    problem = operands.problem;
    note(problem.describe());
    for (const test_tensor* each : {&operands.input, &operands.output, &operands.filter})
      each->randomize(pick_seed());
    const subject on = subject_of(which);
    require_success(run_conv(on, operands, {.packed = false}));
    const test_tensor expected = operands.take_result();

    const bool sums_filter = problem.pass == role::backward_filter;
    const guarded_buffer workspace(sums_filter ? on.plan_filter_gradient(problem)->workspace_bytes()
                                               : on.plan_conv(problem)->plain_workspace_bytes());
    const auto placed = stage_of(which);
    const ops::any_view input = placed->view_of(operands.input);
    const ops::any_view output = placed->view_of(operands.output);
    const ops::any_filter filter(placed->place(operands.filter.bytes()), ops::f32{},
                                 problem.filter(), operands.format, {}, placed->space());
    const ops::context resources = placed->lend(workspace.bytes());
    auto* const stream = static_cast<cudaStream_t>(resources.stream.handle);
    const bool forward = problem.pass == role::forward;

    vendor::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    const ops::status queued =
        sums_filter ? on.plan_filter_gradient(problem)->run(input, output, filter, resources)
                    : on.plan_conv(problem)->run(forward ? input : output, filter, {},
                                                 forward ? output : input, resources);
    cudaGraph_t graph = nullptr;
    vendor::check(cudaStreamEndCapture(stream, &graph));
    require_success(queued);
    cudaGraphExec_t runnable = nullptr;
    vendor::check(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    for (int i = 0; i < 2; ++i) vendor::check(cudaGraphLaunch(runnable, stream));
    placed->finish();
    vendor::check(cudaGraphExecDestroy(runnable));
    vendor::check(cudaGraphDestroy(graph));
    require_same(operands.result(), expected);
  });
}

void reports_a_failed_allocation(engine /*which*/) {
  // The scratch for packing this filter is beyond any card. Nothing is read before it is taken.
  constexpr index_t side = 1 << 20;
  using activations = ops::view<ops::f32, ops::nchw44, ops::memory::device>;
  const vendor::array<float> somewhere(4);
  const vendor::stream stream;
  const activations pixel(somewhere.data(), {1, side, 1, 1});
  check_error(
      ops::run_conv1x1<ops::cuda>(
          pixel, ops::filter_view<ops::f32, ops::memory::device>(somewhere.data(), {side, side}),
          {}, pixel, {}, stream.handle()),
      ops::errc::out_of_memory, "cudaMallocAsync failed");
  CHECK(cudaGetLastError() == cudaSuccess);
}

}  // namespace

TEST_ON_DEVICE("runs replay from a graph", replays_from_a_graph, cuda)
TEST_ON_DEVICE("runs replay from a graph", replays_from_a_graph, cuda_cublas)
TEST_ON_DEVICE("a failed allocation comes back", reports_a_failed_allocation, cuda)
