#include "report.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <iomanip>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>

namespace bench {
namespace {

using figure = std::optional<double>;

figure ratio(figure above, figure below) {
  return above && below ? figure(*above / *below) : std::nullopt;
}

figure ours_in(const outcome& found, const char* layout) {
  const auto entry = found.ours.find(layout);
  return entry == found.ours.end() || !found.work.is_convolution() ? std::nullopt
                                                                   : figure(entry->second);
}

figure f32_time(const outcome& found, const std::vector<outcome>& all) {
  if (found.work.element_bytes() != 2) return {};
  const auto twin = std::ranges::find_if(all, [&](const outcome& other) {
    return other.work.id == found.work.id && other.work.dtype == "f32" &&
           other.work.to_nchw == found.work.to_nchw;
  });
  return twin == all.end() ? std::nullopt : figure(twin->best());
}

struct column {
  const char* title;
  std::function<figure(const outcome&)> of;
  bool takes_least = false;  // Else the geometric mean.

  [[nodiscard]] figure over(const std::vector<const outcome*>& family) const {
    std::vector<double> values;
    for (const outcome* each : family) {
      if (const figure value = of(*each)) values.push_back(*value);
    }
    if (values.empty()) return {};
    if (takes_least) return std::ranges::min(values);
    double logs = 0;
    for (const double value : values) logs += std::log(value);
    return std::exp(logs / static_cast<double>(values.size()));
  }
};

template <class Value>
nlohmann::ordered_json or_null(const std::optional<Value>& value) {
  return value ? nlohmann::ordered_json(*value) : nullptr;
}

}  // namespace

std::string progress_line(const outcome& found) {
  std::ostringstream line;
  line << std::fixed << std::left << std::setw(36)
       << found.work.id + ' ' + found.work.dtype + ' ' + found.work.direction() << std::right
       << std::setprecision(1) << std::setw(10) << found.best() << " us" << std::setprecision(2);
  if (found.peer_time)
    line << std::setw(7) << *found.peer_time / found.best() << "x " << found.peer;
  return line.str();
}

std::string family_table(const std::vector<outcome>& all) {
  const std::array<column, 9> columns{{
      {"speed-up", [](const outcome& o) { return ratio(o.peer_time, o.best()); }},
      {"worst", [](const outcome& o) { return ratio(o.peer_time, o.best()); }, true},
      {"roof", [](const outcome& o) { return ratio(o.roofline, o.best()); }},
      {"peer roof", [](const outcome& o) { return ratio(o.roofline, o.peer_time); }},
      {"nchw44", [](const outcome& o) { return ratio(o.peer_time, ours_in(o, "nchw44")); }},
      {"nhwcd4", [](const outcome& o) { return ratio(o.peer_time, ours_in(o, "nhwcd4")); }},
      {"nchw", [](const outcome& o) { return ratio(o.nchw_peer_time, ours_in(o, "nchw")); }},
      {"/ fixed", [](const outcome& o) { return ratio(ours_in(o, "nchw16c"), o.fixed); }},
      {"/ f32", [&all](const outcome& o) { return ratio(o.best(), f32_time(o, all)); }},
  }};
  std::map<std::string, std::vector<const outcome*>> families;
  for (const outcome& each : all) families[each.work.family()].push_back(&each);

  constexpr int name_width = 46;
  constexpr int width = 10;
  std::ostringstream table;
  table << std::fixed << std::setprecision(2) << std::left << std::setw(name_width) << "family"
        << std::right << "rows";
  for (const column& each : columns) table << std::setw(width) << each.title;
  for (const auto& [name, family] : families) {
    table << '\n'
          << std::left << std::setw(name_width) << name << std::right << std::setw(4)
          << family.size();
    for (const column& each : columns) {
      const figure value = each.over(family);
      value ? table << std::setw(width) << *value : table << std::setw(width) << '-';
    }
  }
  table << "\n\nGeometric means. speed-up, worst: the best peer's time over ours, each in its best "
           "layout."
           "\nroof: the share of the roofline. nchw44, nhwcd4: the speed-up with opkiln in that "
           "layout."
           "\nnchw: with both in NCHW. / fixed, / f32: our time over that with a fixed window, and "
           "in f32.\n";
  return table.str();
}

std::string as_json(const std::vector<outcome>& all, const conditions& held) {
  auto list = nlohmann::ordered_json::array();
  for (const outcome& each : all) {
    const workload& w = each.work;
    for (const auto& [layout, time] : each.ours) {
      list.push_back({{"id", w.id},
                      {"dtype", w.dtype},
                      {"layout", layout},
                      {"direction", or_null(w.direction().empty() ? std::nullopt
                                                                  : std::optional(w.direction()))},
                      {"threads", held.threads},
                      {"ours_us", time},
                      {"peer", each.peer},
                      {"peer_us", or_null(each.peer_time)},
                      {"peer_nchw_us", or_null(each.nchw_peer_time)},
                      {"roofline_us", each.roofline},
                      {"fixed_us", or_null(layout == "nchw16c" ? each.fixed : std::nullopt)},
                      {"plan_us", each.plan_time},
                      {"workspace_bytes", each.workspace_bytes},
                      {"family", w.family()},
                      {"isa", name_of(held.isa)}});
    }
  }
  return list.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace bench
