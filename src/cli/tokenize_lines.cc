#include <fmt/compile.h>
#include <unistd.h>

#include <cstring>

#include "base/parallel.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "hub/model_files.h"
#include "text/tokenizer_files.h"

namespace octavo {
namespace {

// Waits for standard input, and takes all the whole lines that it has ready. So a person gets an
// answer to each line, and a file arrives in batches. `rest` carries an unfinished line over.
std::vector<std::string> ready_lines(std::string& rest) {
  std::vector<std::string> lines;
  for (std::vector<char> block(1 << 20); lines.empty();) {
    const ssize_t size = read(STDIN_FILENO, block.data(), block.size());
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) throw InputError("cannot read standard input: {}", std::strerror(errno));
    if (size == 0) {
      if (!rest.empty()) lines.push_back(std::exchange(rest, ""));
      break;
    }
    std::string_view text(block.data(), size);
    for (size_t end = 0; (end = text.find('\n')) != text.npos; text.remove_prefix(end + 1)) {
      lines.push_back(std::exchange(rest, "").append(text.substr(0, end)));
    }
    rest += text;
  }
  return lines;
}

// Not through Json, which would take longer than the tokenizer.
std::string as_line(const Encoding& encoding, bool is_pair) {
  fmt::memory_buffer line;
  const auto list = [&](std::string_view opening, const auto& write) {
    line.append(opening);
    for (int32_t i = 0; i < std::ssize(encoding.tokens); ++i) {
      if (i > 0) line.push_back(',');
      write(i, encoding.tokens[i]);
    }
    line.push_back(']');
  };
  const fmt::appender out(line);
  list(R"({"ids":[)",
       [&](int32_t, Token token) { fmt::format_to(out, FMT_COMPILE("{}"), token.id); });
  list(R"(,"offsets":[)", [&](int32_t, Token token) {
    fmt::format_to(out, FMT_COMPILE("[{},{}]"), token.begin, token.end);
  });
  if (is_pair) {
    list(R"(,"type_ids":[)",
         [&](int32_t i, Token) { line.push_back(i < encoding.second_type ? '0' : '1'); });
  }
  line.push_back('}');
  return fmt::to_string(line);
}

// Nothing, if the line holds neither a text nor a pair.
std::optional<std::string> answer(const Tokenizer& tokenizer, const std::string& line) {
  constexpr int64_t kNoLimit = INT64_MAX;
  const Json input = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  const auto text = [](const Json& value) { return value.get<std::string_view>(); };
  if (input.is_string()) return as_line(tokenizer.encode(text(input), {}, kNoLimit), false);
  if (!input.is_array() || input.size() != 2 || !input[0].is_string() || !input[1].is_string()) {
    return std::nullopt;
  }
  return as_line(tokenizer.encode(text(input[0]), text(input[1]), kNoLimit), true);
}

}  // namespace

void tokenize_lines(const std::string& model, const Events& events) {
  const Tokenizer tokenizer = load_tokenizer(ModelFiles(model, events).tokenizer());
  int64_t number = 0;
  std::string rest;
  for (std::vector<std::string> lines; !(lines = ready_lines(rest)).empty();) {
    std::vector<std::optional<std::string>> answers(lines.size());
    parallel_for(std::ssize(lines), [&](int64_t i) { answers[i] = answer(tokenizer, lines[i]); });

    std::string output;
    size_t done = 0;
    for (; done < lines.size() && answers[done]; ++done) output.append(*answers[done]) += '\n';
    if (done > 0) print_result({output.data(), output.size() - 1});
    number += static_cast<int64_t>(done);
    if (done < lines.size()) {
      throw InputError(
          "standard input, line {}: {} is not a JSON string, nor an array of two\n"
          "give each text on a line of its own, as in \"hello\", or a pair as in [\"a\", \"b\"]",
          with_commas(number + 1), quote(lines[done]));
    }
  }
}

}  // namespace octavo
