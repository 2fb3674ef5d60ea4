#include "report/pages.h"

#include <algorithm>

#include "base/strings.h"
#include "report/words.h"

namespace octavo {
namespace {

std::string for_shell(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("%+,-./:=@_").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
}

}  // namespace

std::string status_in_words(const History& run, bool is_live) {
  const std::string place =
      fmt::format("step {} of {}", with_commas(run.step), with_commas(run.steps()));
  if (!run.end) return (is_live ? "running, at " : "unfinished, at ") + place;
  std::string cause = run.end->stopped_by ? value_in_words(*run.end->stopped_by) : "";
  std::ranges::replace(cause, '_', ' ');
  return fmt::format("{}{}, after {}", value_in_words(run.end->status),
                     cause.empty() ? "" : " (" + cause + ")", place);
}

Html warnings_of(const RunSummary& summary) {
  Html html;
  for (const std::string& line : summary.warnings) html += Html("<p><b>Warning:</b> {}.</p>", line);
  return html;
}

std::string command_to_repeat(const History& run, const fs::path& name) {
  if (!run.command) return "";
  std::vector<std::string> words = run.command->words;
  words.insert(words.end(), {"--out", "./" + name.filename().string() + "-again"});
  std::string text;
  for (const std::string& word : words) {
    text += (text.empty() ? "" : word.starts_with("--") ? " \\\n  " : " ") + for_shell(word);
  }
  return text;
}

void LiveReport::operator()(const Event& event) {
  constexpr double kSeconds = 10, kMostShare = 0.002;  // Of the run's time, on a slow disk too.
  const bool has_ended = event.is<event::End>();
  if (const auto* start = event.as<event::Start>()) {
    folder_ = start->folder();
    history_ = History::read(folder_);
  } else if (history_) {
    (*history_)(event);
  }
  // A phase may be long, so what came before it is shown sooner.
  const double wait =
      std::max(event.is<event::PhaseBegan>() ? 1 : kSeconds, writing_seconds_ / kMostShare);
  if (!history_ || (!event.is<event::Start, event::End>() && since_written_.seconds() < wait)) {
    return;
  }
  since_written_ = {};
  write_file(folder_ / "report.html", run_page(*history_, /*is_live=*/!has_ended));
  writing_seconds_ = since_written_.seconds();
  if (has_ended) history_.reset();
}

}  // namespace octavo
