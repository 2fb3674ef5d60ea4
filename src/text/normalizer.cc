#include "text/normalizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <optional>

#include "text/edits.h"

namespace octavo {
namespace {

const utf8proc_property_t& property(char32_t code) {
  return *utf8proc_get_property(static_cast<int32_t>(code));
}

bool is_invisible(char32_t code) {
  if (code < 0x7f) return code < ' ' && code != '\t' && code != '\n' && code != '\r';
  const int category = property(code).category;
  return code == 0xfffd || category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
         category == UTF8PROC_CATEGORY_CO;
}

// The blocks that the tokenizers library takes for Chinese. It starts extension E at U+2B920.
bool is_cjk(char32_t code) {
  constexpr std::pair<char32_t, char32_t> kBlocks[] = {
      {0x3400, 0x4dbf},   {0x4e00, 0x9fff},   {0xf900, 0xfaff},  {0x20000, 0x2a6df},
      {0x2a700, 0x2b81f}, {0x2b920, 0x2ceaf}, {0x2f800, 0x2fa1f}};
  return code >= kBlocks[0].first && std::ranges::any_of(kBlocks, [code](const auto& block) {
           return code >= block.first && code <= block.second;
         });
}

bool all_below(CharSpan text, char32_t limit) {
  return std::ranges::all_of(text, [limit](Char c) { return c.code < limit; });
}

int combining_class(Edit edit) { return property(edit.code).combining_class; }

// Unicode's canonical decomposition, or its compatible one.
Edits decompose(CharSpan text, bool is_compatible = false) {
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (is_compatible ? UTF8PROC_COMPAT : 0));
  Edits edits;
  edits.reserve(text.size());
  for (const Char c : text) {
    std::array<int32_t, 18> codes{};  // U+FDFA has the most.
    const auto count = utf8proc_decompose_char(static_cast<int32_t>(c.code), codes.data(),
                                               codes.size(), options, nullptr);
    for (int i = 0; i < count; ++i) {
      edits.push_back({static_cast<char32_t>(codes[i]), i > 0 ? 1 : 0});
    }
  }
  const auto is_mark = [](Edit edit) { return combining_class(edit) > 0; };
  for (auto end = edits.begin(); end != edits.end();) {
    const auto marks = std::find_if(end, edits.end(), is_mark);
    end = std::find_if_not(marks, edits.end(), is_mark);
    if (end - marks > 1) std::ranges::stable_sort(marks, end, {}, combining_class);
  }
  return edits;
}

std::optional<char32_t> compose(char32_t first, char32_t second) {
  // utf8proc takes U+11A7 for a final consonant of Hangul, and would drop it.
  if (second < 0x300 || second == 0x11a7) return std::nullopt;
  std::array codes{static_cast<int32_t>(first), static_cast<int32_t>(second)};
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  if (utf8proc_normalize_utf32(codes.data(), codes.size(), options) != 1) return std::nullopt;
  return codes[0];
}

}  // namespace

Chars BertNormalizer::operator()(CharSpan text) const {
  Chars normal;
  normal.reserve(text.size());
  for (const Char c : text) {
    if (clean && is_invisible(c.code)) continue;
    if (isolate_cjk && is_cjk(c.code)) {
      normal.insert(normal.end(), {c.becomes(' '), c, c.becomes(' ')});
    } else {
      normal.push_back(clean && is_space(c.code) ? c.becomes(' ') : c);
    }
  }
  if (strip_accents && !all_below(normal, 0xc0)) {
    normal = apply_edits(decompose(normal), normal);
    std::erase_if(normal, [](Char c) { return property(c.code).category == UTF8PROC_CATEGORY_MN; });
  }
  if (lowercase) return Lowercase()(normal);
  return normal;
}

Chars Nfc::operator()(CharSpan text) const {
  if (all_below(text, 0x300)) return {text.begin(), text.end()};
  Edits edits;
  edits.reserve(text.size());
  std::optional<size_t> base;  // The last character that is not a mark.
  for (const Edit edit : decompose(text)) {
    const bool reaches_base = base && (*base + 1 == edits.size() ||
                                       combining_class(edits.back()) < combining_class(edit));
    if (const auto both = reaches_base ? compose(edits[*base].code, edit.code) : std::nullopt) {
      edits[*base] = {*both, edits[*base].growth + edit.growth - 1};
      continue;
    }
    if (combining_class(edit) == 0) base = edits.size();
    edits.push_back(edit);
  }
  return apply_edits(edits, text);
}

Chars Nfd::operator()(CharSpan text) const {
  return apply_edits(decompose(text, is_compatible), text);
}

Chars Lowercase::operator()(CharSpan text) const {
  Chars lower;
  lower.reserve(text.size());
  for (const Char c : text) {
    lower.push_back(c.becomes(utf8proc_tolower(static_cast<int32_t>(c.code))));
    if (c.code == 0x130) lower.push_back(c.becomes(0x307));  // The one letter that becomes two.
  }
  return lower;
}

Chars StripAccents::operator()(CharSpan text) const {
  Chars bare(text.begin(), text.end());
  std::erase_if(bare, [](Char c) {
    const int category = property(c.code).category;
    return category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME;
  });
  return bare;
}

Chars StripSpaces::operator()(CharSpan text) const {
  if (left) text = strip_start(text);
  if (right) text = strip_end(text);
  return {text.begin(), text.end()};
}

Chars SqueezeSpaces::operator()(CharSpan text) const {
  const auto counts = [&](Char c) { return takes_any_space ? is_space(c.code) : c.code == ' '; };
  Chars squeezed;
  squeezed.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    if (i > 0 && counts(text[i - 1]) && counts(text[i])) {
      squeezed.back() = text[i].becomes(replacement);
    } else {
      const bool is_break = takes_any_space && std::u32string_view(U"\t\n\r").find(text[i].code) !=
                                                   std::u32string_view::npos;
      squeezed.push_back(is_break ? text[i].becomes(replacement) : text[i]);
    }
  }
  return squeezed;
}

Chars ReplaceText::operator()(CharSpan in) const {
  Chars replaced;
  replaced.reserve(in.size());
  while (!in.empty()) {
    const bool matches = starts_with(in, text);
    const size_t size = matches ? text.size() : 1;
    replaced.push_back(matches ? in[size - 1].becomes(replacement) : in[0]);
    in = in.subspan(size);
  }
  return replaced;
}

}  // namespace octavo
