#include <algorithm>

#include "base/strings.h"
#include "job/group_paths.h"
#include "report/pages.h"
#include "report/verdict.h"
#include "report/words.h"

namespace octavo {
namespace {

using Runs = std::vector<History>;
using Facts = std::function<Json(const History&)>;  // An object, or null.

// A column for each run, and a row for each member that any of them has.
Html side_by_side(std::string_view title, const Runs& runs, const Facts& facts,
                  bool only_differences = false) {
  std::vector<Json> columns;
  Json all = Json::object();
  Html names, rows;
  for (const History& run : runs) {
    const Json own = facts(run);
    names += Html("<th>{}</th>", colour_key(columns.size(), run.name));
    all.update(columns.emplace_back(own.is_null() ? Json::object() : own));
  }
  for (const auto& item : all.items()) {
    const auto of = [&](const Json& column) { return column.value(item.key(), Json()); };
    if (only_differences && std::ranges::count(columns, of(columns[0]), of) == std::ssize(runs)) {
      continue;
    }
    rows += Html("<tr><th>{}</th>", item.key());
    for (const Json& column : columns) rows += Html("<td>{}</td>", value_in_words(of(column)));
  }
  if (rows.empty()) return {};
  return section(title, table(Html("<tr><th></th>{}{}", names, rows)));
}

Json rounded_scores(const Metrics& metrics) {
  Json shown = {{"rows", metrics.count}};
  for (const auto& [metric, value] : metrics.defined()) {
    shown[metric] = fmt::format("{:.4f}", value);
  }
  return shown;
}

Json validation_of(const History& run) {
  if (!run.best) return nullptr;
  Json shown = rounded_scores(run.best->valid);
  const Standing* main = main_standing(run);
  if (main != nullptr && main->margin) {
    shown["the margin of " + main->metric] = fmt::format("\u00b1 {:.4f}", *main->margin);
  }
  if (main != nullptr && main->prior) {
    shown["the prior's " + main->metric] = fmt::format("{:.4f}", *main->prior);
  }
  return shown;
}

Json outcome_of(const History& run) {
  return {{"status", status_in_words(run)},
          {"best step", run.best ? Json(run.best->step) : Json()},
          {"time", format_duration(run.seconds().total())},
          {"devices", devices_in_words(run.devices)}};
}

Html overlaid_curves(const Runs& runs) {
  std::vector<std::pair<std::string, std::vector<Line>>> charts;
  int64_t steps = 0;
  for (size_t i = 0; i < runs.size(); ++i) {
    const auto add = [&](const std::string& title, const Curve& curve) {
      auto chart = std::ranges::find(charts, title, [](const auto& at) { return at.first; });
      if (chart == charts.end()) chart = charts.insert(chart, {title, {}});
      chart->second.push_back({runs[i].name, &curve, i});
    };
    add("training loss", runs[i].loss);
    for (const auto& [metric, curve] : runs[i].valid) add("validation " + metric, curve);
    add("learning rate", runs[i].learning_rate);
    steps = std::max(steps, runs[i].steps());
  }
  Html html;
  for (const auto& [title, lines] : charts) html += draw_chart(title, lines, steps);
  return Html(R"(<h2>Curves</h2><div class="charts">{}</div>)", html);
}

// Folds and trials all come from one.
Html commands_of(const Runs& runs) {
  const auto as_one = [](const History& run) { return command_to_repeat(run, "run"); };
  if (!runs.empty() && std::ranges::count(runs, as_one(runs[0]), as_one) == std::ssize(runs)) {
    return Html("<pre>{}</pre>", as_one(runs[0]));
  }
  Html all;
  for (size_t i = 0; i < runs.size(); ++i) {
    const std::string& name = runs[i].name;
    all += Html("{}<pre>{}</pre>", colour_key(i, name), command_to_repeat(runs[i], name));
  }
  return all;
}

Html comparison(const Runs& runs) {
  Html body;
  body += side_by_side("The best models, in validation", runs, validation_of);
  body += side_by_side("In the test", runs, [](const History& run) {
    return run.end && run.end->test ? rounded_scores(*run.end->test) : Json();
  });
  body += side_by_side(
      "Settings that differ", runs, [](const History& run) { return run.start.settings; },
      /*only_differences=*/true);
  body += side_by_side("How they ran", runs, outcome_of);
  body += overlaid_curves(runs);
  return body += section("To reproduce them", commands_of(runs));
}

Html ranking(const Sweep& sweep) {
  Html rows;
  for (const Names& row : ranking_table(sweep)) {
    const bool is_heading = rows.empty();
    rows += Html("<tr>");
    for (const std::string& cell : row) {
      if (is_heading) {
        rows += Html("<th>{}</th>", cell);
      } else if (&cell == &row[1] && row[0] != "-") {
        rows += Html(R"(<td><a href="{0}/report.html">{0}</a></td>)", cell);
      } else {
        rows += Html("<td>{}</td>", cell);
      }
    }
  }
  return table(rows);
}

}  // namespace

std::string comparison_page(const Runs& runs) {
  const std::string title = fmt::format("{} runs compared", runs.size());
  return html_page(title, Html("<h1>{}</h1>{}", title, comparison(runs)), /*is_live=*/false);
}

std::string folds_page(const CrossValidation& summary, const Runs& runs) {
  const std::string title = counted(std::ssize(summary.folds), "fold");
  Html body("<h1>{}</h1>{}", title, warnings_of(summary.whole));
  if (summary.oof) body += section("All rows, out of fold", score_tiles(*summary.oof));
  if (summary.whole.test) {
    body += section("Their mean, in the test", score_tiles(*summary.whole.test));
  }
  return html_page(title, body += comparison(runs), /*is_live=*/false);
}

std::string sweep_page(const Sweep& sweep, const fs::path& folder) {
  Runs runs;
  for (const TrialResult& trial : sweep.trials) {
    const fs::path own = trial_folder(folder, trial.trial - 1);
    if (trial.rank && fs::exists(own / "events.jsonl")) runs.push_back(History::read(own));
  }
  const std::string title = counted(std::ssize(sweep.trials), "trial") + " ranked";
  return html_page(title,
                   Html("<h1>{}</h1>{}{}{}", title, warnings_of(sweep.whole), ranking(sweep),
                        runs.empty() ? Html() : comparison(runs)),
                   /*is_live=*/false);
}

}  // namespace octavo
