#include "report/pages.h"

#include <algorithm>

#include "base/strings.h"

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
  if (run.end.is_null()) return (is_live ? "running, at " : "unfinished, at ") + place;
  std::string cause = member<std::string>(run.end, "stopped_by").value_or("");
  std::ranges::replace(cause, '_', ' ');
  return fmt::format("{}{}, after {}", value_in_words(run.end.at("status")),
                     cause.empty() ? "" : " (" + cause + ")", place);
}

std::string value_in_words(const Json& value) {
  if (value.is_null()) return "-";
  if (value.is_string()) return value;
  if (!value.is_array()) return to_line(value);
  std::vector<std::string> items;
  for (const Json& item : value) items.push_back(value_in_words(item));
  return fmt::to_string(fmt::join(items, ", "));
}

std::string command_to_repeat(const History& run) {
  if (run.command.is_null()) return "";
  std::vector<std::string> words = run.command.at("words");
  words.insert(words.end(), {"--out", "./" + fs::path(run.name).filename().string() + "-again"});
  std::string text;
  for (const std::string& word : words) {
    text += (text.empty() ? "" : word.starts_with("--") ? " \\\n  " : " ") + for_shell(word);
  }
  return text;
}

}  // namespace octavo
