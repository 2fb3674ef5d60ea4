#include "tasks/mistakes.h"

#include <map>

#include "base/strings.h"
#include "text/unicode.h"

namespace octavo {
namespace {

constexpr size_t kMostMistakes = 20, kMostMarks = 10, kExcerptBytes = 400;

// The first of those that lie within it.
std::vector<Mark> in_excerpt(std::vector<Mark> marks, std::string_view excerpt) {
  const auto points = std::ssize(decode(excerpt.substr(0, kExcerptBytes)));
  std::erase_if(marks, [&](const Mark& mark) { return mark.end > points; });
  marks.resize(std::min(marks.size(), kMostMarks));
  return marks;
}

}  // namespace

MistakeFinder::MistakeFinder(const Split& split) : split_(split) {
  split.data.read_texts(0, split.data.rows(), [&](int64_t, const Texts& texts) {
    texts_.push_back(shortened(texts.first, kExcerptBytes));
    texts_.push_back(shortened(texts.second.value_or(""), kExcerptBytes));
  });
  texts_.seal();
}

std::vector<WrongRow> MistakeFinder::operator()(const Task& task,
                                                const Estimates& estimates) const {
  std::multimap<double, std::pair<int64_t, Mistake>, std::greater<>> worst;
  for (int64_t row = 0; row < texts_.size() / 2; ++row) {
    const std::optional<Mistake> mistake = task.mistake(split_, estimates, row);
    if (mistake) worst.emplace(mistake->size, std::pair(row, *mistake));
    if (worst.size() > kMostMistakes) worst.erase(std::prev(worst.end()));
  }
  std::vector<WrongRow> list;
  for (const auto& [size, entry] : worst) {
    const auto& [row, mistake] = entry;
    list.push_back({.where = split_.data.where(row),
                    .text = std::string(texts_[2 * row]),
                    .text_pair = unless_empty(std::string(texts_[2 * row + 1])),
                    .actual = shortened(mistake.actual, kExcerptBytes),
                    .predicted = shortened(mistake.predicted, kExcerptBytes),
                    .size = size,
                    .actual_marks = in_excerpt(mistake.actual_marks, texts_[2 * row]),
                    .predicted_marks = in_excerpt(mistake.predicted_marks, texts_[2 * row])});
  }
  return list;
}

}  // namespace octavo
