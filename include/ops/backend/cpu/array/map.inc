// The schedules of map.

struct map_schedule {
  map_inputs inputs{};
  bool stages = false;  // Arrays with gaps or short rows go through the stack.
};

template <class Function, map_schedule Schedule, class Signature>
errc run_map(const array_call& call) {
  const auto& spec = call.spec_as<map_spec<signature_parts<Signature>::count>>();
  map_job::launch<Schedule.stages>(spec.walk.ref(), spec.arrays, call.data, call.workers,
                                   row_mapper_of<Function, Schedule.inputs, Signature>);
  return errc::ok;
}

template <class Function, class Signature, class Spec>
constexpr map_schedule choose(target /*isa*/, map_op<Function, Signature> /*operator*/,
                              const Spec& spec) {
  const map_method method(spec.walk.ref(), spec.arrays);
  return {{static_cast<std::uint16_t>(~method.repeated),
           static_cast<std::uint16_t>(method.repeated), static_cast<std::uint16_t>(method.cycled)},
          method.stages};
}

template <class Function, class Signature, class Schedule, class Spec>
constexpr array_entry array_entry_of(target /*isa*/, map_op<Function, Signature> /*operator*/,
                                     Schedule /*held*/, const Spec& /*spec*/) {
  return {&run_map<Function, schedule_or<Schedule>(map_schedule{{0xFFFF, 0xFFFF, 0xFFFF}, true}),
                   Signature>};
}
