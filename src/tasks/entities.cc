#include "tasks/entities.h"

#include <algorithm>

#include "table/literal.h"
#include "table/usual_names.h"
#include "tasks/answers.h"
#include "tasks/labels.h"

namespace octavo {
namespace {

struct MarkedSpan {
  int64_t begin = 0, end = 0;
  std::string type;
  std::optional<std::string> text;
};

// The first of these members that the object has.
Json first_of(const Json& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (std::optional<Json> value = member<Json>(object, key)) return *std::move(value);
  }
  return nullptr;
}

// As doccano, spaCy, Prodigy, Label Studio and transformers write one. Throws Json's exceptions.
MarkedSpan span_from(Json item) {
  std::optional<std::string> text;
  if (item.is_object()) {
    if (const Json own = first_of(item, {"text"}); own.is_string()) text = own.get<std::string>();
    item = {first_of(item, {"start", "start_offset"}), first_of(item, {"end", "end_offset"}),
            first_of(item, {"label", "labels", "entity_group", "entity", "type", "tag"})};
  }
  const auto offset = [](const Json& x) {
    return static_cast<int64_t>(std::clamp(x.get<double>(), -1e9, 1e9));
  };
  const Json type = item.at(2).is_array() ? item[2].at(0) : item[2];
  return {offset(item[0]), offset(item[1]),
          std::string(trim(type.is_number() ? to_line(type) : type.get<std::string>())), text};
}

std::vector<MarkedSpan> spans_from(const Json& label) {
  std::vector<MarkedSpan> spans;
  for (const Json& item : label.is_object() ? first_of(label, {"entities", "spans"}) : label) {
    spans.push_back(span_from(item));
  }
  if (spans.empty() && has_span(label)) spans.push_back(span_from(label));
  return spans;
}

// Returns why the span cannot be an entity, or an empty text.
std::string add_entity(MarkedSpan span, Annotated& row, int64_t length) {
  const std::string name = fmt::format("the span from {} to {}", span.begin, span.end);
  const bool is_inside = span.begin >= 0 && span.begin < span.end && span.end <= length;
  const auto marked = [&] {
    return excerpt(row.text, static_cast<int32_t>(span.begin), static_cast<int32_t>(span.end));
  };
  // A browser counts an emoji as two characters, so a span that says what it marks is looked up.
  if (span.text && !(is_inside && trim(marked()) == trim(*span.text))) {
    const std::optional<Located> found = locate({*span.text, span.begin}, row.text);
    if (!found) {
      return fmt::format("{} marks {}, which is not in its text", name, quote(*span.text));
    }
    span.begin = found->begin;
    span.end = found->end;
  } else if (!is_inside) {
    return span.begin < span.end ? fmt::format("{} lies outside its text, which has {}", name,
                                               counted(length, "character"))
                                 : name + " is empty";
  }
  const auto first = std::ranges::upper_bound(row.words, span.begin, {}, &Word::end);
  const auto last = std::ranges::lower_bound(row.words, span.end, {}, &Word::begin);
  if (first >= last) return name + " holds no word";
  if (span.type.empty()) return name + " has no label";
  if (first->begin < span.begin || last[-1].end > span.end) ++row.widened;
  row.entities.push_back({static_cast<size_t>(first - row.words.begin()),
                          static_cast<size_t>(last - row.words.begin()), span.type});
  return "";
}

// Returns "cause\ncure", or an empty text.
std::string add_entities(const Json& label, Annotated& row) try {
  const int64_t length = std::ssize(decode(row.text));
  for (const MarkedSpan& span : spans_from(label)) {
    if (const std::string fault = add_entity(span, row, length); !fault.empty()) {
      return fault + "\ncorrect it; offsets count characters from 0, and the end is not included";
    }
  }
  std::ranges::sort(row.entities);
  row.entities.erase(std::unique(row.entities.begin(), row.entities.end()), row.entities.end());
  const auto clash = std::ranges::adjacent_find(
      row.entities, [](const Entity& a, const Entity& b) { return a.last > b.first; });
  if (clash == row.entities.end()) return "";
  const Word& word = row.words[clash[1].first];
  return fmt::format("two spans have the word {}, which can have only one tag\nkeep one of them",
                     quote(excerpt(row.text, word.begin, word.end)));
} catch (const Json::exception&) {
  return fmt::format(
      "the spans {} cannot be read\ngive each as [start, end, label], or as an object with those "
      "members",
      quote(to_line(label)));
}

}  // namespace

TagScheme::TagScheme(const Names& tags)
    : has_prefixes_(std::ranges::all_of(tags, is_in_scheme)),
      has_outside_(std::ranges::count(tags, "O") > 0) {
  for (const std::string& tag : has_prefixes_ ? tags : Names()) {
    if (tag[0] == 'M') inside_ = 'M';
    if (tag[0] == 'E' || tag[0] == 'S') std::tie(end_, single_) = std::pair('E', 'S');
    if (tag[0] == 'L' || tag[0] == 'U') std::tie(end_, single_) = std::pair('L', 'U');
  }
}

std::string TagScheme::type_of(const std::string& tag) const {
  if (tag == "O") return "";
  return has_prefixes_ && is_in_scheme(tag) ? tag.substr(2) : tag;
}

std::vector<Entity> TagScheme::entities(const Names& tags) const {
  std::vector<Entity> found;
  bool is_open = false;
  for (size_t word = 0; word < tags.size(); ++word) {
    const auto has_prefix = [&](const char* letters) {
      return has_prefixes_ && tags[word].find_first_of(letters) == 0;
    };
    const std::string type = type_of(tags[word]);
    if (!type.empty()) {
      if (!is_open || found.back().type != type || has_prefix("BSU")) {
        found.push_back({word, 0, type});
      }
      found.back().last = word + 1;
    }
    is_open = !type.empty() && (has_prefixes_ || has_outside_) && !has_prefix("ESLU");
  }
  return found;
}

Names TagScheme::tags(std::span<const Entity> entities, size_t words) const {
  Names all(words, "O");
  for (const auto& [first, last, type] : entities) {
    for (size_t word = first; word < last; ++word) {
      const bool ends = word + 1 == last;
      const char prefix = word == first ? (ends ? single_ : 'B') : (ends ? end_ : inside_);
      all[word] = has_prefixes_ ? fmt::format("{}-{}", prefix, type) : type;
    }
  }
  return all;
}

Names TagScheme::all_tags(const Names& types) const {
  Names all(has_prefixes_ || has_outside_ ? 1 : 0, "O");
  for (const std::string& type : types) {
    Names own = tags(std::vector<Entity>{{0, 3, type}, {3, 4, type}}, 4);
    for (const std::string& tag : own) {
      if (std::find(all.rbegin(), all.rend(), tag) == all.rend()) all.push_back(tag);
    }
  }
  return all;
}

Annotated read_annotated(const Dataset& data, int64_t row, BadRows* bad) {
  const std::string_view cell = data.is_labelled() ? data.label(row) : "";
  const Json label = parse_literal(cell);
  const bool has_spans = label.is_object() || has_span(label) ||
                         (label.is_array() && std::ranges::any_of(label, &Json::is_structured));
  const Names tags = has_spans || cell == kNoLabel ? Names() : tags_in(cell);
  const bool is_spaced =
      !tags.empty() || std::ranges::count(kWordNames, folded(data.columns.text)) > 0;
  Annotated own{{data.contexts[row], is_spaced}};
  if (!data.is_labelled()) return own;

  std::string fault;
  if (has_spans) {
    fault = add_entities(label, own);
  } else if (cell == kNoLabel) {
    if (bad != nullptr) bad->add_unlabelled(row);
  } else if (tags.size() != own.words.size() && (own.are_given || !tags.empty())) {
    fault = fmt::format("the row has {} but {}\ngive each word one tag",
                        counted(std::ssize(own.words), "word"), counted(std::ssize(tags), "tag"));
  } else if (std::ranges::count(tags, "") > 0) {
    fault = "a tag is empty\nfill it in, with O for a word that is in no entity";
  } else if (own.are_given) {
    own.tags = tags;
  }
  if (fault.empty()) return own;
  if (bad != nullptr) bad->add(row, "{}", fault);
  own.entities.clear();
  return own;
}

}  // namespace octavo
