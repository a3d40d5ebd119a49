// Every instruction set and device against the reference.
#include "conv/agreement.hpp"

#include "support/check.hpp"

namespace {

using testing::family;
using testing::role;

// Operators with few signatures get more cases for each.
template <family Kind, role Pass, int Cases>
void agrees(testing::engine which) {
  testing::check_agreement(testing::subject_of(which), Kind, Pass, Cases);
}

}  // namespace

TEST_AGAINST_REFERENCE("depthwise agrees with the reference",
                       (agrees<family::depthwise, role::forward, 24>))
TEST_AGAINST_REFERENCE("depthwise_backward_data agrees with the reference",
                       (agrees<family::depthwise, role::backward_data, 16>))
TEST_AGAINST_REFERENCE("depthwise_backward_filter agrees with the reference",
                       (agrees<family::depthwise, role::backward_filter, 16>))
TEST_AGAINST_REFERENCE("conv1x1 agrees with the reference",
                       (agrees<family::conv1x1, role::forward, 24>))
TEST_AGAINST_REFERENCE("conv1x1_backward_data agrees with the reference",
                       (agrees<family::conv1x1, role::backward_data, 16>))
TEST_AGAINST_REFERENCE("conv1x1_backward_filter agrees with the reference",
                       (agrees<family::conv1x1, role::backward_filter, 16>))
TEST_AGAINST_REFERENCE("local agrees with the reference",
                       (agrees<family::local, role::forward, 32>))
TEST_AGAINST_REFERENCE("local_backward_data agrees with the reference",
                       (agrees<family::local, role::backward_data, 24>))
TEST_AGAINST_REFERENCE("local_backward_filter agrees with the reference",
                       (agrees<family::local, role::backward_filter, 16>))
