#include "tasks/answers.h"

#include <utf8proc.h>

#include <algorithm>

#include "base/json.h"
#include "base/strings.h"
#include "table/literal.h"
#include "tasks/labels.h"

namespace octavo {
namespace {

Answer make_answer(const Json& text, const Json& start) {
  const auto number = parse_number(start.is_string() ? start.get<std::string>() : to_line(start));
  return {
      text.is_number() ? to_line(text) : text.get<std::string>(),
      number ? std::optional(static_cast<int64_t>(std::clamp(*number, -1.0, 1e9))) : std::nullopt};
}

// SQuAD's objects, or Hugging Face's one object of lists.
std::vector<Answer> from_objects(const Json& value) {
  std::vector<Answer> answers;
  for (const Json& object : value.is_array() ? value : Json::array({value})) {
    const auto as_list = [](const Json& x) { return x.is_array() ? x : Json::array({x}); };
    const Json texts = as_list(object.at("text"));
    Json starts = as_list(object.value("answer_start", Json()));
    for (size_t i = 0; i < texts.size(); ++i) answers.push_back(make_answer(texts[i], starts[i]));
  }
  return answers;
}

// One text or a list of them, with their starts in a column of their own if anywhere. Brackets
// alone do not make a list: "[1]" and "[citation needed]" are answers like any other.
std::vector<Answer> from_columns(std::string_view label, std::string_view start) {
  const bool is_list = label == "[]" || label.starts_with("[\"") || label.starts_with("['") ||
                       label.starts_with("array([");
  Json starts = parse_list(start);
  std::vector<Answer> answers;
  for (const std::string& text : is_list ? parse_list(label) : std::vector{std::string(label)}) {
    answers.push_back(make_answer(text, starts[answers.size()]));
  }
  return answers;
}

}  // namespace

std::vector<Answer> read_answers(const Dataset& data, int64_t row, BadRows* bad) try {
  const std::string_view label = data.label(row);
  const bool has_objects =
      label.starts_with("{\"") || label.starts_with("{'") || label.starts_with("[{");
  std::vector<Answer> answers =
      has_objects ? from_objects(parse_literal(label))
                  : from_columns(label, data.columns.label.size() > 1 ? data.label(row, 1) : "");
  std::erase_if(answers, [](const Answer& answer) { return trim(answer.text).empty(); });
  return answers;
} catch (const Json::exception&) {
  if (bad == nullptr) return {};
  bad->add(
      row,
      "the answers {} cannot be read\n"
      "give them in JSON, as {{\"text\": [..], \"answer_start\": [..]}}, or give one answer's text",
      quote(data.label(row)));
  return {};
}

int64_t count_unanswerable(const Dataset& data) {
  int64_t count = 0;
  for (int64_t row = 0; row < data.rows(); ++row) count += read_answers(data, row).empty() ? 1 : 0;
  return count;
}

std::optional<Located> locate(const Answer& answer, std::string_view context) {
  const Chars whole = decode(answer.text);
  const CharSpan wanted = strip_end(strip_start(whole));
  if (wanted.empty()) return std::nullopt;
  const int64_t expected = answer.start.value_or(0) + (wanted.data() - whole.data());

  const Chars text = decode(context);
  for (const bool in_any_case : {false, true}) {
    const auto same = [&](Char a, Char b) {
      return a.code == b.code ||
             (in_any_case && utf8proc_tolower(a.code) == utf8proc_tolower(b.code));
    };
    std::optional<int32_t> nearest;
    for (int32_t at = 0; at + wanted.size() <= text.size(); ++at) {
      if (!std::equal(wanted.begin(), wanted.end(), text.begin() + at, same)) continue;
      if (!nearest || std::abs(at - expected) < std::abs(*nearest - expected)) nearest = at;
    }
    if (nearest) {
      return Located{*nearest, *nearest + static_cast<int32_t>(wanted.size()),
                     answer.start && *nearest != expected};
    }
  }
  return std::nullopt;
}

void check_answers(Dataset& train, const Events& events) {
  BadRows bad(train);
  int64_t repaired = 0, without_start = 0;
  for (int64_t row = 0; row < train.rows(); ++row) {
    const std::vector<Answer> answers = read_answers(train, row, &bad);
    if (answers.empty()) continue;
    const auto found = locate(answers[0], train.contexts[row]);
    if (!found) {
      bad.add(row,
              "the answer {} is not in its context\n"
              "correct the question; for answers that are not excerpts, pass --task classify",
              quote(answers[0].text));
      continue;
    }
    if (found->is_repaired) ++repaired;
    if (!answers[0].start) ++without_start;
  }
  bad.settle(train, events);
  if (without_start > 0) {
    events.note(fmt::format("{}: took {} with no answer_start at the first occurrence", train.name,
                            counted(without_start, "answer")));
  }
  if (repaired > 0) {
    events.note(fmt::format("{}: moved {} from a wrong answer_start to the nearest occurrence",
                            train.name, counted(repaired, "answer")));
  }
}

std::pair<int32_t, int32_t> token_span(const Located& answer, const Dataset& data,
                                       int64_t example) {
  const Window& window = data.windows[example];
  const std::span<const Token> tokens = data.context_of(example);
  const auto touches = [&](const Token& token) {
    return token.begin < answer.end && token.end > answer.begin;
  };
  const auto first = std::ranges::find_if(tokens, touches);
  if (first == tokens.end() || (!window.is_first && tokens.front().begin > answer.begin) ||
      (!window.is_last && tokens.back().end < answer.end)) {
    return {0, 0};
  }
  const auto last = std::find_if(tokens.rbegin(), tokens.rend(), touches).base() - 1;
  return {window.first + (first - tokens.begin()), window.first + (last - tokens.begin())};
}

}  // namespace octavo
