// The report of one run, and the comparison of several, as HTML.
#pragma once

#include "report/history.h"

namespace octavo {

std::string run_page(const History& run, bool is_live);
std::string comparison_page(const std::vector<History>& runs);

// What the two have in common.

// For example "done", or "unfinished, at step 7 of 40".
std::string status_in_words(const History& run, bool is_live = false);
// A setting's value.
std::string value_in_words(const Json& value);
// For a shell. It starts the run afresh in another folder. Empty if the run has no record of it.
std::string command_to_repeat(const History& run);

}  // namespace octavo
