// Markup that is safe by its type: whatever else goes into it is escaped, and so stays text.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace octavo {

class Html {
 public:
  Html() = default;

  // `markup` is a literal in fmt's syntax. Attributes must have double quotes.
  template <size_t Size, class... Args>
  explicit Html(const char (&markup)[Size], const Args&... args)
      : text_(fmt::format(fmt::runtime(markup), inserted(args)...)) {}

  Html& operator+=(const Html& more) {
    text_ += more.text_;
    return *this;
  }
  const std::string& text() const { return text_; }
  bool empty() const { return text_.empty(); }

 private:
  template <class T>
  static auto inserted(const T& value) {
    if constexpr (std::is_same_v<T, Html>) {
      return value.text_;
    } else if constexpr (std::is_arithmetic_v<T>) {
      return value;
    } else {
      return escaped(value);
    }
  }
  static std::string escaped(std::string_view text);

  std::string text_;
};

// It scrolls sideways on a narrow screen.
inline Html table(const Html& rows) {
  return Html(R"(<div class="scroll"><table>{}</table></div>)", rows);
}

// Under a heading. Nothing, if the content is empty.
inline Html section(std::string_view title, const Html& content) {
  return content.empty() ? Html() : Html("<h2>{}</h2>\n{}\n", title, content);
}

// A whole page that loads nothing and runs nothing. A live one reloads itself now and then.
std::string html_page(std::string_view title, const Html& body, bool is_live);

}  // namespace octavo
