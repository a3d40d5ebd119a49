#include "support/subject.hpp"

namespace testing {
namespace {

struct host_planner {
  engine which;

  template <template <class, class, class, class...> class Operator>
  [[nodiscard]] ops::result<ops::any_plan<Operator>> plan(
      ops::signature types, ops::layout_pair layout, const problem_of<Operator>& problem) const {
    return plan_on<Operator>(which, types, layout, problem);
  }
};

}  // namespace

subject subject_of(engine which) { return make_subject(name_of(which), host_planner{which}); }

}  // namespace testing
