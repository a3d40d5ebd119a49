// Results as a line of progress, a table by family, and JSON.
#pragma once

#include <string>
#include <vector>

#include "race.hpp"

namespace bench {

std::string progress_line(const outcome& found);
std::string family_table(const std::vector<outcome>& all);
std::string as_json(const std::vector<outcome>& all, const conditions& held);

}  // namespace bench
