#include <fmt/chrono.h>

#include <cmath>
#include <map>

#include "base/strings.h"
#include "report/pages.h"
#include "report/verdict.h"
#include "report/words.h"

namespace octavo {
namespace {

constexpr size_t kMostClassesDrawn = 25, kMostConfusions = 30, kMostClassesListed = 1000;

Html score_cell(double score) {
  return std::isnan(score) ? Html(R"(<td class="n">-</td>)")
                           : Html(R"(<td class="n">{:.3f}</td>)", score);
}

Html heading(const History& run, bool is_live) {
  const Json& settings = run.start.settings;
  Html html(R"(<h1>{}</h1><p>{} for {}, on {}</p><p class="soft">{} &middot; as of {} UTC</p>)",
            run.name, value_in_words(settings.at("model")), value_in_words(settings.at("task")),
            value_in_words(settings.at("train")), status_in_words(run, is_live),
            fmt::format("{:%Y-%m-%d %H:%M:%S}", fmt::gmtime(static_cast<std::time_t>(run.time))));
  if (!run.end) return html;
  if (run.end->error) html += Html("<pre>{}</pre>", *run.end->error);
  return html += warnings_of(*run.end);
}

Html curves(const History& run) {
  std::vector<Line> losses{{"training", &run.loss, 0}};
  Html others;
  for (const auto& [metric, curve] : run.valid) {
    if (metric == "loss") losses.push_back({"validation", &curve, 1});
    if (metric != "loss") others += draw_chart(metric, {{"validation", &curve, 1}}, run.steps());
  }
  if (run.step == 0) return {};
  return Html(R"(<div class="charts">{}{}{}{}</div>)", draw_chart("loss", losses, run.steps()),
              others, draw_chart("learning rate", {{"", &run.learning_rate}}, run.steps()),
              draw_chart("gradient norm", {{"", &run.grad_norm}}, run.steps()));
}

Html time_spent(const History& run) {
  const Timing seconds = run.seconds();
  const double total = seconds.total();
  if (total <= 0) return {};
  Html bar, keys;
  size_t colour = 0;
  const Named<double> parts{
      {"training", seconds.training}, {"evaluating", seconds.evaluating},
      {"saving", seconds.saving},     {"compiling", seconds.compiling},
      {"loading", seconds.loading},   {"waiting for the host", seconds.host_wait}};
  for (const auto& [part, spent] : parts) {
    const double percent = 100 * spent / total;
    bar += Html(R"(<div style="width:{:.2f}%;{}"></div>)", percent, colour_style(colour));
    keys += colour_key(
        colour++,
        fmt::format("{} {} ({:.0f}%)", part,
                    spent < 10 ? fmt::format("{:.1f}s", spent) : format_duration(spent), percent));
  }
  Html html(R"(<div class="shares">{}</div><p>{}</p>)", bar, keys);
  if (const double training = seconds.training + seconds.host_wait; training > 0) {
    html += Html("<p>{:.1f} examples a second, on {}.</p>", run.examples / training,
                 devices_in_words(run.devices));
  }
  if (run.end && run.end->bottleneck) {
    html += Html("<p>The bottleneck was {}: {}.</p>", run.end->bottleneck->name,
                 run.end->bottleneck->advice);
  }
  return html;
}

// Shaded by each cell's share of its row.
Html confusion_matrix(const std::vector<std::string>& names, const ClassTable::Confusion& counts) {
  Html rows("<tr><th>actual &darr; predicted &rarr;</th>");
  for (const std::string& name : names) rows += Html(R"(<th class="n">{}</th>)", name);
  for (size_t actual = 0; actual < names.size(); ++actual) {
    const std::vector<int64_t>& row = counts.at(actual);
    const double total = std::max(1.0, std::accumulate(row.begin(), row.end(), 0.0));
    rows += Html("<tr><th>{}</th>", names[actual]);
    for (size_t i = 0; i < row.size(); ++i) {
      rows += Html(R"(<td class="n" style="background:rgba({},{:.2f});">{}</td>)",
                   i == actual ? "37,99,201" : "217,100,10",
                   0.55 * std::sqrt(static_cast<double>(row[i]) / total), with_commas(row[i]));
    }
  }
  return table(rows);
}

Html commonest_confusions(const std::vector<std::string>& names,
                          const ClassTable::Confusion& counts) {
  std::multimap<int64_t, std::pair<size_t, size_t>, std::greater<>> cells;
  for (size_t actual = 0; actual < names.size(); ++actual) {
    for (size_t predicted = 0; predicted < names.size(); ++predicted) {
      const int64_t count = counts.at(actual).at(predicted);
      if (count > 0 && actual != predicted) cells.emplace(count, std::pair(actual, predicted));
      if (cells.size() > kMostConfusions) cells.erase(std::prev(cells.end()));
    }
  }
  Html rows(R"(<tr><th>actual</th><th>predicted</th><th class="n">rows</th>)");
  for (const auto& [count, cell] : cells) {
    rows += Html(R"(<tr><td>{}</td><td>{}</td><td class="n">{}</td>)", names[cell.first],
                 names[cell.second], with_commas(count));
  }
  return Html(R"(<p class="soft">Its largest wrong cells, of {} classes.</p>{})", names.size(),
              table(rows));
}

Html class_sections(const ClassTable& classes) {
  if (classes.rows.empty()) return {};
  std::vector<std::string> names;
  Html rows(
      R"(<tr><th>class</th><th class="n">rows</th><th class="n">precision</th><th class="n">recall</th><th class="n">f1</th>)");
  for (const ClassTable::Row& row : classes.rows) {
    names.push_back(row.label);
    if (names.size() > kMostClassesListed) continue;
    rows += Html(R"(<tr><td>{}</td><td class="n">{}</td>{}{}{})", row.label, with_commas(row.count),
                 score_cell(row.precision), score_cell(row.recall), score_cell(row.f1));
  }
  if (names.size() > kMostClassesListed) rows += Html("<tr><td>and more, in summary.json</td>");
  Html html;
  if (classes.has_confusion()) {
    html = section("Confusion matrix", names.size() <= kMostClassesDrawn
                                           ? confusion_matrix(names, *classes.confusion)
                                           : commonest_confusions(names, *classes.confusion));
  }
  return html += section("Scores by class", table(rows));
}

Html scores_by(std::string_view kind, const Named<Metrics>& parts, const Scores& scores) {
  if (parts.empty()) return {};
  const Named<double> metrics = scores.defined();
  Html rows(R"(<tr><th>{}</th><th class="n">rows</th>)", kind);
  for (const auto& metric : metrics) rows += Html(R"(<th class="n">{}</th>)", metric.first);
  for (size_t listed = 0; const auto& [name, group] : parts) {
    if (++listed > kMostClassesListed) break;
    rows += Html(R"(<tr><td>{}</td><td class="n">{}</td>)", name, with_commas(group.count));
    for (const auto& metric : metrics) rows += score_cell(group[metric.first]);
  }
  return section(fmt::format("Scores by {}", kind), table(rows));
}

// The marks are in order.
Html marked(std::string_view text, const std::vector<Mark>& marks) {
  size_t byte = 0;
  int32_t point = 0;
  const auto up_to = [&](int32_t end) {
    const size_t first = byte;
    for (; point < end && byte < text.size(); ++point) {
      while (++byte < text.size() && (text[byte] & 0xc0) == 0x80) continue;
    }
    return text.substr(first, byte - first);
  };
  Html html;
  for (const Mark& mark : marks) {
    html += Html("{}", up_to(mark.start));
    html += Html(R"(<mark class="{}">{}<sub>{}</sub></mark>)", mark.is_wrong ? "wrong" : "right",
                 up_to(mark.end), mark.label);
  }
  return html += Html("{}", text.substr(byte));
}

Html wrong_entities(const WrongRow& row) {
  return Html(R"(<li><small>The labels</small><p dir="auto">{}</p>)"
              R"(<small>The model</small><p dir="auto">{}</p>)"
              "<small>with probability {:.3f} &middot; {}</small></li>\n",
              marked(row.text, row.actual_marks), marked(row.text, row.predicted_marks), row.size,
              row.where);
}

Html worst_mistakes(const History& run) {
  if (!run.mistakes || run.mistakes->step != run.best->step) return {};
  const TaskInfo* task = run.task();
  const bool is_number = task != nullptr && task->has_numbers;
  const auto label = [](const std::string& text) {
    return text.empty() ? Html("<i>none</i>") : Html("<b><bdi>{}</bdi></b>", text);
  };
  Html items;
  for (const WrongRow& row : run.mistakes->rows) {
    if (std::ranges::any_of(concat({row.actual_marks, row.predicted_marks}), &Mark::is_wrong)) {
      items += wrong_entities(row);
      continue;
    }
    Html texts(R"(<p dir="auto">{}</p>)", row.text);
    if (row.text_pair) texts += Html(R"(<p dir="auto">{}</p>)", *row.text_pair);
    items += Html("<li>{}<small>is {}, predicted {}, {} {:.3f} &middot; {}</small></li>\n", texts,
                  label(row.actual), label(row.predicted),
                  is_number ? "off by" : "with probability", row.size, row.where);
  }
  return section(
      is_number ? "The largest errors" : "The most confident mistakes",
      items.empty() ? Html("<p>None.</p>") : Html(R"(<ol class="mistakes">{}</ol>)", items));
}

Html reproduction(const History& run) {
  Html html, rows;
  if (const std::string command = command_to_repeat(run, run.name); !command.empty()) {
    html = Html(R"(<p class="soft">With Octavo {}, in {}</p><pre>{}</pre>)", run.command->version,
                run.command->folder, command);
    if (command.find(" '<") != command.npos) {
      html +=
          Html(R"(<p class="soft">A name in angle brackets stands for data that Python gave.</p>)");
    }
  }
  for (const auto& item : run.start.settings.items()) {
    if (item.value().is_null()) continue;
    rows += Html("<tr><th>{}</th><td>{}</td>", item.key(), value_in_words(item.value()));
  }
  return html +=
         Html("<details><summary>Every setting, as resolved</summary>{}</details>", table(rows));
}

}  // namespace

std::string run_page(const History& run, bool is_live) {
  Html notes, body = heading(run, is_live);
  for (const std::string& note : run.notes) notes += Html("<li>{}</li>", note);
  if (run.best) {
    body += section(
        fmt::format("The best model, of step {}, in validation", with_commas(run.best->step)),
        Html("{}{}", verdict(run), score_tiles(run.best->valid, run.appraisal())));
  }
  if (run.end && run.end->test) body += section("In the test", score_tiles(*run.end->test));
  body += section("What to do next", next_steps(run));
  body += section("Its predictions", prediction_plots(run));
  body += section("Curves", curves(run));
  body += section("Where the time went", time_spent(run));
  if (run.best) {
    body += class_sections(run.best->valid.classes);
    body += scores_by("target", run.best->valid.targets, run.best->valid);
    body += scores_by("group", run.best->valid.groups, run.best->valid);
    body += worst_mistakes(run);
  }
  body += section("Notes", notes.empty() ? Html() : Html("<ul>{}</ul>", notes));
  body += section("To reproduce it", reproduction(run));
  return html_page(run.name, body, is_live);
}

}  // namespace octavo
