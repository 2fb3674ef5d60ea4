#include "report/verdict.h"

#include <algorithm>

#include "base/strings.h"

namespace octavo {
namespace {

const Standing* find_standing(const event::Appraisal* appraisal, std::string_view metric) {
  if (appraisal == nullptr) return nullptr;
  const auto found = std::ranges::find(appraisal->standings, metric, &Standing::metric);
  return found == appraisal->standings.end() ? nullptr : &*found;
}

// Whether it leads the prior's score, or 0 where that is unknown, by more than its margin. A loss
// can fall long before the answers improve.
bool is_clearly_ahead(const History& run, const Standing& standing) {
  const TaskInfo* task = run.task();
  const MetricInfo* metric = task != nullptr ? task->metric(standing.metric) : nullptr;
  if (metric == nullptr || metric->is_lower_better) return true;  // Such a one follows the loss.
  return run.best->valid[standing.metric] - standing.margin.value_or(0) >
         standing.prior.value_or(0);
}

// By the last third of the validation losses, and by their lowest.
Html advice_on_length(const History& run) {
  if (!run.valid.contains("loss") || run.end->status != RunStatus::kDone) return {};
  const std::vector<Curve::Point>& losses = run.valid["loss"].points();
  if (losses.size() < 2) return {};
  const Curve::Point last = losses.back(), earlier = losses[(losses.size() - 1) * 2 / 3];
  const Curve::Point lowest = std::ranges::min(losses, {}, &Curve::Point::value);
  if (last.value > 1.1 * lowest.value) {
    return Html(
        "<li><b>More epochs will not help.</b> The validation loss was lowest at step {}, "
        "and the model then learnt its training rows by heart. More rows or a larger model may "
        "help.</li>",
        with_commas(std::llround(lowest.step)));
  }
  if (last.step != lowest.step || last.value > 0.98 * earlier.value) return {};
  return Html(
      "<li><b>Train for longer.</b> The validation loss was still falling at the end, so try more "
      "<code>--epochs</code>.</li>");
}

Html advice_on_noise(const History& run) {
  const Standing* main = main_standing(run);
  if (main == nullptr || !main->margin ||
      *main->margin < 0.04 * std::abs(run.best->valid[main->metric])) {
    return {};
  }
  return Html(
      "<li><b>Take care when you compare runs.</b> On {}, {} is known only to within {:.2g}. "
      "{}</li>",
      counted(run.best->valid.count, "row"), main->metric, *main->margin,
      run.name.starts_with("fold-")
          ? Html("Go by the score of all folds.")
          : Html("With <code>--folds 5</code>, every training row is scored."));
}

Html advice_on_classes(const ClassTable& classes) {
  constexpr int64_t kLeastRows = 5;
  std::vector<ClassTable::Row> rows = classes.rows;
  std::erase_if(rows, [](const ClassTable::Row& row) { return row.count < kLeastRows; });
  if (rows.size() < 3) return {};
  std::ranges::sort(rows, {}, &ClassTable::Row::f1);
  const double best = rows.back().f1;
  if (rows[0].f1 >= 0.6 * best) return {};
  return Html(
      "<li><b>Look at &ldquo;<bdi>{}</bdi>&rdquo;.</b> Its F1 is {:.2f}, where the best class has "
      "{:.2f}. "
      "It may need more examples, or a clearer line between it and another.</li>",
      rows[0].label, rows[0].f1, best);
}

PlotWords words_for(const Plot& plot, const event::Appraisal& appraisal) {
  const std::string of = plot.subject.empty() ? "" : " of " + plot.subject;
  const std::string chosen = appraisal.threshold
                                 ? fmt::format("the threshold, {:.3g}", *appraisal.threshold)
                                 : "its answers";
  if (plot.kind == "roc") return {"ROC" + of, "false alarms", "recall", chosen};
  if (plot.kind == "precision_recall") {
    return {.title = "precision" + of,
            .across = "recall",
            .up = "precision",
            .chosen = chosen,
            .has_diagonal = false};
  }
  if (plot.kind == "calibration") {
    return {.title = "calibration" + of,
            .across = "the model's probability",
            .up = "how often it holds",
            .has_dots = true};
  }
  return {.title = "predicted against true" + of,
          .across = "true",
          .up = "predicted",
          .is_of_shares = false,
          .has_dots = true};
}

}  // namespace

const Standing* main_standing(const History& run) {
  return run.appraisal() != nullptr ? find_standing(run.appraisal(), run.appraisal()->ranked_by)
                                    : nullptr;
}

Html score_tiles(const Metrics& scores, const event::Appraisal* appraisal) {
  Html tiles;
  for (const auto& [metric, value] : scores.defined()) {
    Html beside;
    if (const Standing* standing = find_standing(appraisal, metric)) {
      if (standing->margin) beside += Html("<small>&plusmn; {:.4f}</small>", *standing->margin);
      if (standing->prior) beside += Html("<small>prior {:.4f}</small>", *standing->prior);
    }
    tiles += Html("<div><small>{}</small><b>{:.4f}</b>{}</div>", metric, value, beside);
  }
  return Html(R"(<p class="soft">Over {}.{}</p><div class="tiles">{}</div>)",
              counted(scores.count, "row"),
              appraisal != nullptr ? " The margins are for 95%, and the prior gives the usual "
                                     "answer without reading the text."
                                   : "",
              tiles);
}

Html verdict(const History& run) {
  const Standing* main = main_standing(run);
  if (main == nullptr) return {};
  const double value = run.best->valid[main->metric];
  Html score("{} is <b>{:.3f}</b>", main->metric, value);
  if (main->margin) score += Html("&nbsp;&plusmn;&nbsp;{:.3f}", *main->margin);
  if (main->prior) score += Html(", where the prior has {:.3f}", *main->prior);
  std::string_view judgement = "has too few rows to be judged by";
  if (const std::optional<bool> is_good = run.appraisal()->beats_prior) {
    judgement = *is_good ? "has learnt from the texts" : "is no better than a guess";
    if (*is_good && !is_clearly_ahead(run, *main)) {
      judgement = "has begun to learn, but does not yet answer clearly better than a guess";
    }
  }
  return Html(R"(<p class="verdict">The model {}. Its {}.</p>)", judgement, score);
}

Html next_steps(const History& run) {
  if (!run.end || run.end->status == RunStatus::kFailed) return {};
  Html items;
  if (run.end->status == RunStatus::kStopped) {
    items += Html(
        "<li><b>Run the same command again</b>, without <code>--overwrite</code>. It goes on "
        "from the last checkpoint.</li>");
  }
  if (run.best) {
    items += advice_on_length(run);
    items += advice_on_classes(run.best->valid.classes);
    items += advice_on_noise(run);
  } else if (run.end->status == RunStatus::kDone) {
    items += Html(
        "<li><b>Validate it.</b> No rows were held out, so nothing tells how good it is. "
        "Pass <code>--valid FILE</code> or <code>--valid-fraction 0.1</code>.</li>");
  }
  if (run.mistakes && !run.mistakes->rows.empty()) {
    items += Html(
        "<li><b>Read the mistakes below.</b> Where the model is sure and the label "
        "disagrees, it is often the label that is wrong.</li>");
  }
  return items.empty() ? Html() : Html(R"(<ul class="next">{}</ul>)", items);
}

Html prediction_plots(const History& run) {
  const event::Appraisal* appraisal = run.appraisal();
  if (appraisal == nullptr) return {};
  Html figures, remark;
  for (const Plot& plot : appraisal->plots) figures += draw_plot(plot, words_for(plot, *appraisal));
  if (figures.empty()) return {};
  if (const Plot& first = appraisal->plots[0]; first.kind == "roc" && first.subject.empty()) {
    remark += Html("Each class is held against the rest, and all are drawn together. ");
  }
  if (appraisal->plotted_rows < run.best->valid.count) {
    remark += Html("They are of a sample of {}.", counted(appraisal->plotted_rows, "row"));
  }
  return Html(R"(<p class="soft">{}</p><div class="charts">{}</div>)", remark, figures);
}

}  // namespace octavo
