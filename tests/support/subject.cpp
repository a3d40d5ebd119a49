#include "support/subject.hpp"

#include <boost/mp11/algorithm.hpp>
#include <cstddef>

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

// Looks like a kernel set to `relayout_format`.
template <engine Which>
struct engine_kernels {
  template <template <class, class, class, class...> class Operator>
  static ops::result<ops::any_plan<Operator>> plan(const ops::kernel_key& key,
                                                   const problem_of<Operator>& problem) {
    return plan_on<Operator>(Which, key.types, key.layout, problem);
  }
};

}  // namespace

subject subject_of(engine which) {
  subject made = make_subject(name_of(which), host_planner{which});
  boost::mp11::mp_with_index<all_engines.size()>(static_cast<std::size_t>(which), [&]<class Index>(
                                                                                      Index /*i*/) {
    made.relayout_format = [](const auto&... arguments) {
      return ops::megdnn::relayout_format<engine_kernels<all_engines[Index::value]>>(arguments...);
    };
  });
  return made;
}

}  // namespace testing
