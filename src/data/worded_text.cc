#include "data/worded_text.h"

#include <algorithm>
#include <set>

#include "table/literal.h"
#include "table/usual_names.h"
#include "text/unicode.h"

namespace octavo {
namespace {

std::optional<Names> items_of(const Json& list) {
  if (!list.is_array() || std::ranges::any_of(list, &Json::is_structured)) return std::nullopt;
  Names items;
  for (const Json& item : list) items.push_back(as_cell(item));
  return items;
}

// Thai, Lao, Burmese, Khmer, the kana, and Chinese characters.
bool is_written_without_spaces(char32_t code) {
  constexpr std::pair<char32_t, char32_t> kRanges[] = {
      {0x0E00, 0x0EFF}, {0x1000, 0x109F}, {0x1780, 0x17FF},  {0x3040, 0x30FF},
      {0x3400, 0x9FFF}, {0xF900, 0xFAFF}, {0x20000, 0x2FA1F}};
  return std::ranges::any_of(
      kRanges, [&](const auto& range) { return code >= range.first && code <= range.second; });
}

}  // namespace

// A text such as "[1]" is no list of words.
std::optional<Names> listed_words(std::string_view cell) {
  if (!trim(cell).starts_with('[') && !cell.starts_with("array(")) return std::nullopt;
  const Json list = parse_literal(cell);
  return list.empty() || std::ranges::any_of(list, &Json::is_string) ? items_of(list)
                                                                     : std::nullopt;
}

std::string running_text(std::string_view cell) {
  const std::optional<Names> words = listed_words(cell);
  return words ? fmt::to_string(fmt::join(*words, " ")) : std::string(cell);
}

WordedText::WordedText(std::string_view cell, bool is_spaced) : text(cell), are_given(is_spaced) {
  if (const std::optional<Names> listed = listed_words(cell)) {
    text = fmt::to_string(fmt::join(*listed, " "));
    are_given = true;
    for (const std::string& word : *listed) {
      const int32_t begin = words.empty() ? 0 : words.back().end + 1;
      words.push_back({begin, begin + static_cast<int32_t>(decode(word).size())});
    }
    return;
  }
  bool is_open = false;
  for (const Char c : decode(text)) {
    const bool stands_alone =
        !is_spaced && (is_punctuation(c.code) || is_written_without_spaces(c.code));
    if (!is_space(c.code)) {
      if (!is_open || stands_alone) words.push_back({c.begin});
      words.back().end = c.end;
    }
    is_open = !is_space(c.code) && !stands_alone;
  }
}

std::vector<int32_t> WordedText::first_tokens(const Tokens& tokens) const {
  const Chars chars = decode(text);
  std::vector<int32_t> firsts;
  auto token = tokens.begin();
  for (const Word& word : words) {
    while (token != tokens.end() && token->end <= word.begin) ++token;
    if (token == tokens.end() || token->begin >= word.end) {
      firsts.push_back(-1);
      continue;
    }
    // Some tokenizers begin a rare word with a token for the space before it.
    const bool follows_space = token != tokens.begin() && word.begin > 0 &&
                               chars[word.begin - 1].code == ' ' && token[-1].end == word.begin &&
                               token[-1].begin >= word.begin - 1;
    firsts.push_back(static_cast<int32_t>(token - tokens.begin()) - (follows_space ? 1 : 0));
  }
  return firsts;
}

bool has_span(const Json& value) {
  if (!value.is_structured()) return false;
  const bool is_triple = value.is_array() && value.size() >= 3 && value[0].is_number() &&
                         value[1].is_number() && value[2].is_string();
  return is_triple || (value.contains("start") && value.contains("end")) ||
         value.contains("start_offset") || std::ranges::any_of(value, has_span);
}

Names tags_in(std::string_view cell) {
  if (std::optional<Names> items = items_of(parse_literal(cell))) return *std::move(items);
  // A comma may be the tag of a comma.
  const Names spaced = split_at(cell, " \t\r\n");
  const auto joins = [](const std::string& part) {
    return part != "," && part.find(',') != part.npos;
  };
  return std::ranges::any_of(spaced, joins) ? split_at(cell, ", ") : spaced;
}

void TagClues::add(std::string_view cell) {
  const Names items = tags_in(cell);
  if (items.size() < 2) return;
  ++lists_;
  has_other_lengths_ |= std::exchange(length_, items.size()).value_or(items.size()) != items.size();
  if (std::ranges::all_of(items, is_in_scheme)) ++in_scheme_;
  if (std::set(items.begin(), items.end()).size() < items.size()) ++with_repeats_;
}

bool TagClues::are_enough() const {
  return with_repeats_ > 0 &&
         (in_scheme_ == lists_ || (has_other_lengths_ && 2 * with_repeats_ > lists_));
}

}  // namespace octavo
