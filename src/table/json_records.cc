#include "table/json_records.h"

#include <algorithm>
#include <istream>

#include "base/error.h"
#include "base/strings.h"
#include "table/json_builder.h"
#include "table/limits.h"
#include "table/usual_names.h"
#include "text/unicode.h"

namespace octavo {
namespace {

using Levels = JsonBuilder::Levels;

constexpr std::string_view kListKeys[] = {"data", "examples", "records", "rows"};

bool is_list_of_objects(const Json& value) {
  return value.is_array() && std::ranges::all_of(value, &Json::is_object);
}

// Whether the member holds SQuAD's paragraphs or questions, and is not just a column of that name.
bool nests(const Json& item, const std::string& key) {
  if ((key != "paragraphs" && key != "qas") || !is_list_of_objects(item[key])) return false;
  const Json& list = item[key];
  if (key == "qas") return !list.empty() || item.contains("context");
  if (list.empty()) return item.size() == 1 + item.count("title") + item.count("id");
  return std::ranges::any_of(list, [](const Json& paragraph) { return paragraph.contains("qas"); });
}

// Rather than columns, or a wrapper around the records.
bool is_one_record(const Json& object) {
  if (object.contains("paragraphs") || object.contains("qas") || is_label_studio_task(object)) {
    return true;
  }
  const auto lists_words = [&](const std::string& key) {
    const Json list = object.value(key, Json());
    return list.is_array() && !list.empty() && list[0].is_string();
  };
  if (std::ranges::any_of(kWordNames, lists_words)) return true;
  if (std::ranges::all_of(object, &Json::is_structured)) return false;
  const Names keys = keys_of(object);
  const auto holds_records = [](const Json& value) {
    return is_list_of_objects(value) && value.size() > 1;
  };
  return count_known_names(keys, {}) > 1 || std::ranges::none_of(object, holds_records);
}

// Hands the parser the text a line at a time, to know where it is and how much it holds.
class LineFeed : public std::streambuf {
 public:
  explicit LineFeed(TextStream& text) : text_(text) {}

  int64_t line() const { return line_; }
  size_t position() const { return fed_ - (egptr() - gptr()); }
  void forget() { held_from_ = position(); }

 private:
  int_type underflow() override {
    check_row_bytes(fed_ - held_from_, text_.path(), line_);
    if (gptr() != nullptr && gptr()[-1] == '\n') ++line_;
    if (text_.window().empty() && !text_.widen()) {
      setg(nullptr, nullptr, nullptr);
      return traits_type::eof();
    }
    const std::string_view rest = text_.window();
    const size_t size = std::min(rest.find('\n'), rest.size() - 1) + 1;
    char* begin = const_cast<char*>(rest.data());
    setg(begin, begin, begin + size);
    text_.skip(size);
    fed_ += size;
    return traits_type::to_int_type(*begin);
  }

  TextStream& text_;
  int64_t line_ = 1;
  size_t fed_ = 0, held_from_ = 0;
};

class Records {
 public:
  Records(TextStream& text, const RecordVisitor& visitor) : text_(text), visitor_(visitor) {}

  struct Enough {};

  void read_lines() {
    for (row_.number = 1; next_line(text_, row_); ++row_.number) {
      if (trim(row_.source).empty()) continue;
      JsonBuilder builder([&](const Levels& around, Json&) {
        if (!around.empty()) check_members(around.back(), row_.number);
        return false;
      });
      if (parse(row_.source, builder, row_.number)) {
        add(builder.result);
      } else if (!is_utf8(row_.source)) {
        refuse(kNotUtf8);
      } else {
        refuse(
            "it is not valid JSON\ncorrect it, with one whole object on each line, and with null "
            "for NaN");
      }
    }
  }

  // Items are handed on, and dropped from the document, as soon as they are whole.
  void read_document() {
    is_document_ = true;
    std::istream stream(&feed_);
    JsonBuilder builder([&](const Levels& around, Json& value) { return takes(around, value); });
    if (!parse(stream, builder, 1)) {
      if (builder.error.find("UTF-8") != std::string::npos) {
        throw InputError("{}: {}", at_line(text_.path(), feed_.line()), kNotUtf8);
      }
      throw InputError("{} is not valid JSON: {}\ncorrect it, or save the file again",
                       text_.path().string(), builder.error);
    }
    const Json& rest = builder.result;
    if (!rest.is_object() || !list_key_.empty()) return;
    if (is_one_record(rest)) return add(rest);
    if (!visit_frame(rest, [&](const Json& record) { add(record); })) {
      throw InputError(
          "{} is one object of lists or objects, and not a list of examples\n"
          "save an object for each example, as pandas does with orient=\"records\"",
          text_.path().string());
    }
  }

 private:
  template <class Text>
  bool parse(Text& text, JsonBuilder& builder, int64_t line) const {
    const bool is_valid = Json::sax_parse(text, &builder);
    if (builder.is_too_deep) {
      throw InputError(
          "{}: the JSON is nested deeper than the limit of {}\ngive each example as a flat object",
          at_line(text_.path(), is_document_ ? feed_.line() : line), kDeepestJson);
    }
    return is_valid;
  }

  void check_members(const JsonBuilder::Level& level, int64_t line) const {
    if (level.value.is_object()) check_columns(level.value.size() + 1, text_.path(), line);
  }

  // A frame's cell, or its whole row or column.
  static bool is_of_a_frame(size_t depth, const Json& value) {
    return depth == 2 || (depth == 1 && value.is_object());
  }

  // What is not an item may be a cell of a frame that was saved by columns, which stays until the
  // end.
  void hold_cell() {
    feed_.forget();
    if (feed_.position() <= kMostColumnwiseBytes) return;
    throw InputError(
        "{} is one object, and larger than the limit of {}\n"
        "save an object for each example, as pandas does with orient=\"records\"",
        text_.path().string(), in_bytes(kMostColumnwiseBytes));
  }

  // Whether the value that the parser has just finished is an item or a paragraph, and so is taken.
  bool takes(const Levels& around, Json& value) {
    const size_t depth = around.size();
    if (depth == 0) return false;
    const size_t items = around[0].value.is_array() ? 1 : 2;
    const bool is_in_list = (depth > 1 ? around[1].value : value).is_array();
    if (list_key_.empty() && is_in_list && std::ranges::count(kListKeys, around[0].key) > 0) {
      list_key_ = around[0].key;
    }
    const bool is_in_item =
        depth >= items &&
        (items == 1 || (is_in_list && !list_key_.empty() && around[0].key == list_key_));
    if (!is_in_item && is_of_a_frame(depth, value)) {
      hold_cell();
    } else {
      check_members(around.back(), feed_.line());
    }
    if (!is_in_item) return false;
    if (depth == items) {
      if (paragraphs_.empty()) {
        add(with_names(around[0].value, std::move(value)));
      } else {
        add_paragraphs(value);
      }
      article_ = Json::object();
      paragraphs_from_ = feed_.position();
    } else if (depth == items + 2 && around[items].key == "paragraphs" &&
               around[items + 1].value.is_array()) {
      // They wait for the article's other members, unless a file has put all in one article.
      paragraphs_.push_back(value);
      if (feed_.position() > paragraphs_from_ + kMostRowBytes) add_paragraphs(article_);
    } else {
      if (depth == items + 1 && value.is_string() && around[items].key == "title") {
        article_["title"] = value;
      }
      return false;
    }
    feed_.forget();
    return true;
  }

  void add_paragraphs(Json article) {
    article["paragraphs"] = std::exchange(paragraphs_, Json::array());
    paragraphs_from_ = feed_.position();
    add(article);
  }

  // `outer` holds the members of the article and the paragraph around `item`.
  void add(const Json& item, const Json& outer = Json::object()) {
    if (!item.is_object()) {
      return refuse(
          fmt::format("expected an object, got {}\ngive each example as an object, with a member "
                      "for each column",
                      quote(to_line(item))));
    }
    row_.is_annotated = is_label_studio_task(item) && is_annotated(item);
    if (is_label_studio_task(item)) return hand_on(flatten_task(item), "");
    Json record = outer;
    const Json* inner = nullptr;
    for (const auto& entry : item.items()) {
      if (nests(item, entry.key())) {
        inner = &entry.value();
      } else {
        if (outer.contains(entry.key())) record.erase(entry.key());
        append_member(record, entry.key(), entry.value());
      }
    }
    if (inner != nullptr) {
      for (const Json& next : *inner) add(next, record);
      return;
    }
    if (member<Json>(record, "is_impossible") == Json(true)) record["answers"] = Json::array();
    hand_on(record, "");
  }

  void refuse(const std::string& fault) { hand_on(nullptr, fault); }

  void hand_on(const Json& record, const std::string& fault) {
    if (is_document_) ++row_.number;
    row_.fault = fault;
    if (!visitor_(record, row_)) throw Enough();
  }

  TextStream& text_;
  const RecordVisitor& visitor_;
  Row row_;

  bool is_document_ = false;
  std::string list_key_;  // Under which a document that is an object has its items.
  LineFeed feed_{text_};
  Json article_ = Json::object(), paragraphs_ = Json::array();
  size_t paragraphs_from_ = 0;
};

}  // namespace

JsonLayout json_layout(TextStream& text, std::string_view extension) {
  const std::string_view start = trim(text.window());
  const bool is_named = extension.find("json") != extension.npos;
  const bool is_object = start.starts_with('{');
  const bool is_named_lines = extension == ".jsonl" || extension == ".ndjson";
  if (!is_object && !start.starts_with('[')) {
    if (is_named_lines) return JsonLayout::kLines;
    return is_named ? JsonLayout::kDocument : JsonLayout::kNone;
  }
  if (!is_named && !trim(start.substr(1)).starts_with(is_object ? '"' : '{')) {
    return JsonLayout::kNone;
  }
  if (!is_object) return JsonLayout::kDocument;

  // A document goes on from its first line with a member, or has only that line.
  const size_t from = start.data() - text.window().data();
  const std::optional<std::string_view> first = peek_line(text, from);
  if (!first) return JsonLayout::kDocument;
  const bool is_whole = trim(*first).ends_with('}');
  const size_t second = from + first->size();
  if (trim(text.window().substr(second)).empty()) text.widen();
  const std::string_view rest = trim(text.window().substr(second));
  return (is_whole && !rest.empty() && rest.find_first_of(",]}") != 0) ||
                 (is_named_lines && rest.starts_with('{'))
             ? JsonLayout::kLines
             : JsonLayout::kDocument;
}

void read_json_records(TextStream& text, JsonLayout layout, const RecordVisitor& visitor) try {
  Records records(text, visitor);
  layout == JsonLayout::kLines ? records.read_lines() : records.read_document();
} catch (const Records::Enough&) {  // The parser has no other way to stop.
}

}  // namespace octavo
