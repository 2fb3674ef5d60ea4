// Facts and results in words, for the terminal, the pages and the watchdog.
#pragma once

#include "base/events.h"

namespace octavo {

// For example "8 tpu devices (TPU v5 lite)".
std::string devices_in_words(const event::Devices& devices);
// A setting's value.
std::string value_in_words(const Json& value);
std::string resuming_in_words(const std::string& checkpoint);
std::string packing_in_words(const LayoutFacts& layout);
std::string layers_in_words(const LayoutFacts& layout);

// The count and the main metrics, on one line.
std::string scores_in_words(const Metrics& metrics);
// That line after a title, and then the tables by class and by group. Nothing without scores.
Names titled_scores(std::string_view title, const std::optional<Scores>& scores);

// ---- Several runs

// For example "5 runs, 4 at a time on 2 devices each, since ...".
std::string runs_in_words(int64_t runs, const SideBySide& sharing);
// The cells of a heading, and then of each trial, the best first.
std::vector<Names> ranking_table(const Sweep& sweep);
// The lines with which each ends.
Names folds_in_words(const CrossValidation& summary);
Names sweep_in_words(const Sweep& sweep);
Names blend_in_words(const event::Blended& blended);

// ---- Other commands

// With what was counted, compiled and estimated kept apart.
std::string plan_in_words(const Json& plan);
// What `octavo inspect` has found.
std::string inspection_in_words(const Json& report);

}  // namespace octavo
