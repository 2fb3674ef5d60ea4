#include "table/conll.h"

#include <map>
#include <set>

#include "table/usual_names.h"
#include "text/unicode.h"

namespace octavo {
namespace {

using Sentence = std::vector<Names>;  // The fields of each line.

constexpr size_t kSeenBytes = 1 << 16;
constexpr size_t kUniversalFields = 10, kUniversalTag = 3;  // Of CoNLL-U.

bool has_conll_extension(std::string_view extension) {
  return extension.starts_with(".conll") || extension.starts_with(".iob") ||
         extension.starts_with(".bio");
}

// Without those that are empty.
Names fields_of(std::string_view line, const ConllLayout& layout) {
  if (!layout.has_quoting) return split_at(line, layout.separator == ' ' ? " \t" : "\t");
  Names fields(1);
  bool is_quoted = false;
  for (char before = 0; const char c : trim(line)) {
    if (c == '"') is_quoted = !is_quoted;
    if (c == layout.separator && !is_quoted) {
      fields.emplace_back();
    } else if (c != '"' || (is_quoted && before == '"')) {
      fields.back() += c;
    }
    before = c;
  }
  for (std::string& field : fields) field = std::string(trim(field));
  std::erase(fields, "");
  return fields;
}

// "#" is a word too, but then its line has as many fields as any other.
bool is_remark(std::string_view line, const ConllLayout& layout) {
  line = trim(line);
  if (line.starts_with("-DOCSTART-")) return true;
  if (!line.starts_with('#')) return false;
  return layout.is_numbered || fields_of(line, layout).size() != layout.fields ||
         line.find(" = ") != line.npos;
}

// CoNLL-U numbers a contraction as 1-2, above its parts, and an implied word as 1.1.
bool is_no_word(const Names& fields, const ConllLayout& layout) {
  return layout.is_numbered && fields[0].find_first_of("-.") != std::string::npos;
}

// Without those that may be remarks.
std::vector<Sentence> first_sentences(std::string_view text, const ConllLayout& layout) {
  std::vector<Sentence> sentences(1);
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = trim(text.substr(0, end));
    text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
    if (Names fields = fields_of(line, layout); fields.empty()) {
      sentences.emplace_back();
    } else if (!line.starts_with('#') && !line.starts_with("-DOCSTART-")) {
      sentences.back().push_back(std::move(fields));
    }
  }
  std::erase(sentences, Sentence());
  return sentences;
}

bool counts_words(const Sentence& sentence) {
  int64_t count = 0;
  return std::ranges::all_of(sentence, [&](const Names& fields) {
    if (fields[0].find_first_not_of("0123456789-.") != std::string::npos) return false;
    return is_no_word(fields, {.is_numbered = true}) || fields[0] == std::to_string(++count);
  });
}

// Whether nearly all tags in that field have prefixes, or are "O" beside some that do.
bool has_scheme(const std::vector<Names>& lines, size_t field) {
  size_t fitting = 0, prefixed = 0;
  for (const Names& fields : lines) {
    if (!is_in_scheme(fields[field])) continue;
    ++fitting;
    prefixed += fields[field] != "O" ? 1 : 0;
  }
  return prefixed > 0 && 10 * fitting >= 9 * lines.size();
}

// Of several in a scheme, CoNLL-2003 has its entities last, and numbered files have theirs first.
std::optional<size_t> field_in_scheme(const std::vector<Names>& lines, const ConllLayout& layout) {
  std::optional<size_t> found;
  for (size_t field = layout.word() + 1; field < layout.fields; ++field) {
    if (has_scheme(lines, field) && !(found && layout.is_numbered)) found = field;
  }
  return found;
}

// Unlike a table of texts, it has single words, in runs between blank lines, and few tags.
bool looks_like_words(const std::vector<Names>& lines, size_t sentences, const ConllLayout& layout,
                      bool is_in_a_scheme) {
  std::set<std::string_view> tags;
  size_t phrases = 0;
  for (const Names& fields : lines) {
    tags.insert(fields[*layout.tag]);
    const auto has_space = [](const std::string& field) { return field.find(' ') != field.npos; };
    phrases += std::ranges::any_of(fields, has_space) ? 1 : 0;
  }
  if (20 * phrases > lines.size()) return false;
  if (layout.has_quoting) return is_in_a_scheme && sentences > 1;
  return is_in_a_scheme ||
         (sentences > 2 && lines.size() > 2 * sentences && 2 * tags.size() <= lines.size());
}

// The rest of a layout whose separator and quoting are known. With `is_named`, any lines fit it.
std::optional<ConllLayout> complete(ConllLayout layout, std::string_view start, bool is_named) {
  std::vector<Sentence> sentences = first_sentences(start, layout);
  if (start.size() == kSeenBytes && sentences.size() > 1) sentences.pop_back();
  if (sentences.empty()) return std::nullopt;

  const Names first = sentences[0][0];
  layout.has_header = count_expected_names(first, {"token", "tokens", "word", "words"}) > 0 &&
                      count_expected_names(first, concat({kTagNames, {"tag", "ner", "pos"}})) > 0;
  if (layout.has_header) sentences[0].erase(sentences[0].begin());

  std::vector<Names> lines;
  std::map<size_t, size_t> widths;
  for (const Sentence& sentence : sentences) {
    for (const Names& fields : sentence) ++widths[lines.emplace_back(fields).size()];
  }
  if (lines.empty()) return std::nullopt;
  const auto [fields, count] =
      *std::ranges::max_element(widths, {}, [](const auto& entry) { return entry.second; });
  const bool is_even = 10 * count >= 9 * lines.size();
  layout.fields = fields;
  std::erase_if(lines, [&](const Names& line) { return line.size() != layout.fields; });
  layout.is_numbered =
      fields > 1 && lines[0][0].starts_with('1') && std::ranges::all_of(sentences, counts_words);

  const std::optional<size_t> in_scheme = field_in_scheme(lines, layout);
  if (layout.is_numbered && fields == kUniversalFields && !in_scheme) {
    layout.tag = kUniversalTag;
  } else if (fields > layout.word() + 1) {
    layout.tag = in_scheme.value_or(fields - 1);
  }
  const bool is_conll =
      is_named || (is_even && layout.tag &&
                   looks_like_words(lines, sentences.size(), layout, in_scheme.has_value()));
  return is_conll ? std::optional(layout) : std::nullopt;
}

// The lines since the last blank one.
class SentenceRecord {
 public:
  explicit SentenceRecord(const ConllLayout& layout) : layout_(layout) {}

  void add(const Row& line, const Names& fields, const fs::path& path) {
    if (!row_.fault.empty()) return;
    const std::string fault = fault_of(line, fields);
    if (row_.number == 0 || !fault.empty()) {
      source_ = line.source;
      row_ = {.number = line.number, .source = source_, .fault = fault};
    }
    check_row_bytes(bytes_ += line.source.size(), path, row_.number);
    for (size_t i = layout_.word(); fault.empty() && i < fields.size(); ++i) {
      record_[name_of(i)].push_back(fields[i]);
    }
  }

  // Starts the next sentence. Returns false if the visitor wants no more.
  bool hand_on(const RecordVisitor& visitor) {
    const bool goes_on = row_.number == 0 || visitor(row_.fault.empty() ? record_ : Json(), row_);
    record_ = {};
    row_ = {};
    bytes_ = 0;
    return goes_on;
  }

 private:
  std::string fault_of(const Row& line, const Names& fields) const {
    if (!is_utf8(line.source)) return kNotUtf8;
    if (fields.size() == layout_.fields) return "";
    return fmt::format("the line has {}, but most have {}\ngive it one word and that word's tags",
                       counted(std::ssize(fields), "field"), layout_.fields);
  }

  std::string name_of(size_t field) const {
    if (field == layout_.word()) return "tokens";
    return field == layout_.tag ? "tags" : fmt::format("column{}", field + 1);
  }

  const ConllLayout& layout_;
  Json record_;
  Row row_;
  std::string source_;
  size_t bytes_ = 0;
};

}  // namespace

std::optional<ConllLayout> conll_layout(const TextStream& text, std::string_view extension) {
  const std::string_view start = text.window().substr(0, kSeenBytes);
  const auto count_of = [&](char c) { return std::ranges::count(start, c); };
  const auto is_in_most_lines = [&](char c) {
    return 2 * count_of(c) > std::max(count_of('\n'), count_of('\r'));
  };
  for (const char separator : {',', ';', '\t'}) {
    if (!is_in_most_lines(separator) || (separator == '\t' && !is_in_most_lines('"'))) continue;
    if (auto layout = complete({separator, /*has_quoting=*/true}, start, false)) return layout;
  }
  if (extension == ".csv" && !is_in_most_lines('\t')) return std::nullopt;
  return complete({is_in_most_lines('\t') ? '\t' : ' '}, start, has_conll_extension(extension));
}

void read_conll(TextStream& text, const ConllLayout& layout, const RecordVisitor& visitor) {
  SentenceRecord sentence(layout);
  bool awaits_header = layout.has_header;
  for (Row line{.number = 1}; next_line(text, line); ++line.number) {
    const Names fields = fields_of(line.source, layout);
    if (fields.empty()) {
      if (!sentence.hand_on(visitor)) return;
    } else if (!is_remark(line.source, layout) && !std::exchange(awaits_header, false) &&
               !is_no_word(fields, layout)) {
      sentence.add(line, fields, text.path());
    }
  }
  sentence.hand_on(visitor);
}

}  // namespace octavo
