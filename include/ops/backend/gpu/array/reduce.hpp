// reduce. A team takes one result. Where few results have very many terms, it takes a slice of
// them, and a second launch joins the slices in their order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ops/backend/gpu/array/walk.hpp>
#include <ops/backend/gpu/teams.hpp>
#include <ops/reduce.hpp>

namespace opkiln::detail::OPKILN_GPU {

// What some of a result's terms come to.
template <reduction Kind, class Term>
struct partial_result {
  static constexpr bool is_sum = Kind == reduction::sum || Kind == reduction::mean;
  static constexpr bool is_extreme = !is_sum && Kind != reduction::product;
  static constexpr bool is_indexed = gives_index(Kind);
  static constexpr bool is_largest = seeks_largest(Kind);
  static constexpr bool takes_last = prefers_last(Kind);

  Term value = Kind == reduction::product ? 1 : 0;
  // Of an extreme: where it lies, or 0 if that does not matter, or -1 before the first term.
  std::conditional_t<sizeof(Term) == 8, std::int64_t, std::int32_t> place = -1;

  OPKILN_DEVICE static bool gives_way(partial_result a, partial_result b) {
    if (a.place < 0 || b.place < 0) return a.place < 0;
    const bool a_is_nan = fn::is_nan<>::of(a.value);
    const bool b_is_nan = fn::is_nan<>::of(b.value);
    if (a.value == b.value || (a_is_nan && b_is_nan)) return (a.place < b.place) == takes_last;
    return !a_is_nan && !(is_largest ? a.value > b.value : a.value < b.value);
  }

  OPKILN_DEVICE static partial_result joined(partial_result a, partial_result b) {
    if constexpr (is_sum) {
      return {fn::add<>::of(a.value, b.value)};
    } else if constexpr (!is_extreme) {
      return {fn::mul<>::of(a.value, b.value)};
    } else {
      // Choosing between the whole structs makes hipcc keep both in scratch memory.
      const bool takes_b = gives_way(a, b);
      return {takes_b ? b.value : a.value, takes_b ? b.place : a.place};
    }
  }

  // Of `part_at(i)` for every `step`-th i in [first, last).
  template <class PartAt>
  OPKILN_DEVICE static partial_result of(index_t first, index_t last, index_t step,
                                         const PartAt& part_at) {
    if constexpr (is_sum && std::is_same_v<Term, float>) {
      running_sum sum;
      for (index_t i = first; i < last; i += step) sum.add(part_at(i).value);
      return {sum.value()};
    } else {
      partial_result all;
      for (index_t i = first; i < last; i += step) all = joined(all, part_at(i));
      return all;
    }
  }

  template <class Output>
  [[nodiscard]] OPKILN_DEVICE stored_as<Output> finished([[maybe_unused]] index_t terms) const {
    if constexpr (is_indexed) {
      return stored_result<Output>(static_cast<std::int32_t>(place));
    } else if constexpr (Kind == reduction::mean) {
      using wide = std::conditional_t<std::is_integral_v<Term>, std::int64_t, float>;
      return stored_result<Output>(static_cast<Term>(value / static_cast<wide>(terms)));
    } else {
      return stored_result<Output>(value);
    }
  }
};

constexpr index_t slices_of(const reduce_spec& spec) {
  constexpr index_t least_terms = 4096;
  constexpr index_t enough_slices = 8192;  // Of all results together.
  return bounded(lesser(spec.reduced.ref().cells() / least_terms,
                        enough_slices / greater(spec.kept.ref().cells(), 1)),
                 1, 256);
}

// An item is a result.
template <class Partial, class Output>
struct join_slices {
  std::byte* output;
  const Partial* partials;
  index_t slices;
  index_t terms;
  device_walk<2> kept;

  OPKILN_DEVICE void run(index_t cell) const {
    const Partial all = Partial::of(
        0, slices, 1, [&](index_t slice) { return partials[(slice * kept.cells()) + cell]; });
    *element_at<stored_as<Output>>(output, kept.offsets_of(cell)[0]) =
        all.template finished<Output>(terms);
  }
};

template <reduction Kind, class Function, class Output, class Input>
struct reduce_job {
  static constexpr int threads = teams::threads;
  static constexpr int resident = 2;
  using computed = std::remove_cvref_t<decltype(Function::apply(lane_element<Input>{}))>;
  using term = std::conditional_t<std::is_same_v<computed, bool>, std::int32_t, computed>;
  using partial = partial_result<Kind, term>;

  std::byte* output;
  std::byte* input;
  partial* partials;  // Null if there is one slice.
  index_t slice_terms;
  divider results;
  device_walk<2> kept;
  device_walk<1> reduced;
  teams team;

  OPKILN_DEVICE void run(index_t task) const {
    const index_t item = team.result(task);
    index_t slice = item;
    const lanes<index_t, 2> offsets = kept.offsets_of(results.take(slice));
    const index_t first = slice * slice_terms;
    const index_t last = team.exists(item) ? lesser(first + slice_terms, reduced.cells()) : 0;
    const partial own = partial::of(first + team.member(), last, team.size(), [&](index_t i) {
      const auto* const x =
          element_at<stored_as<Input>>(input, offsets[1] + reduced.offsets_of(i)[0]);
      return partial{static_cast<term>(Function::apply(value_of<Input>(*x))),
                     partial::is_indexed ? static_cast<std::int32_t>(i) : 0};
    });
    const partial all = team.combined(
        own, [](const partial& a, const partial& b) { return partial::joined(a, b); });
    if (!team.exists(item) || team.member() > 0) return;
    if (partials != nullptr) {
      partials[item] = all;
    } else {
      *element_at<stored_as<Output>>(output, offsets[0]) =
          all.template finished<Output>(reduced.cells());
    }
  }

  template <bool MayBeSliced>
  static status start(const device_array_call& call) {
    const auto& spec = call.spec_as<reduce_spec>();
    const walk_ref kept = spec.kept.ref();
    const walk_ref reduced = spec.reduced.ref();
    const index_t slices = slices_of(spec);
    const index_t slice_terms = divide_up(reduced.cells(), slices);
    const auto size_of = [](index_t step) { return greater(step, -step); };
    const bool terms_adjoin =
        kept.rank == 0 || size_of(reduced.step(0, 0)) < size_of(kept.step(0, 1));
    const reduce_job job{call.data[0],
                         call.data[1],
                         slices > 1 ? reinterpret_cast<partial*>(call.workers.shared) : nullptr,
                         slice_terms,
                         kept.cells(),
                         device_walk<2>(kept),
                         device_walk<1>(reduced),
                         {kept.cells() * slices, slice_terms, terms_adjoin}};
    const status started = job.team.template start<partial>(job, call.workers.stream);
    if constexpr (MayBeSliced) {
      if (started && slices > 1) {
        const join_slices<partial, Output> join{job.output, job.partials, slices, reduced.cells(),
                                                job.kept};
        return launch_items(join, kept.cells(), call.workers.stream);
      }
    }
    return started;
  }
};

// The schedule says whether there are slices to join.
template <class Config, reduction Kind, class Function, class Signature>
constexpr unsigned choose(reduce_op<Kind, Function, Signature> /*operation*/,
                          const reduce_spec& spec) {
  return slices_of(spec) > 1 ? 1 : 0;
}
template <class Config, reduction Kind, class Function, class Output, class Input>
constexpr void prepare(reduce_op<Kind, Function, Output(Input)> /*operation*/,
                       device_array_spec<reduce_spec>& spec) {
  using job = reduce_job<Kind, Function, Output, Input>;
  if (const index_t slices = slices_of(spec); slices > 1) {
    spec.workspace.shared =
        (checked(spec.kept.ref().cells()) * slices * sizeof(typename job::partial))
            .in_whole_cache_lines();
  }
  spec.run = &job::template start < kernels_of<Config> != 0 > ;
}

}  // namespace opkiln::detail::OPKILN_GPU
