#include "tasks/grades.h"

#include <algorithm>
#include <cmath>

#include "tasks/statistics.h"

namespace octavo {
namespace {

// With squares as its weights, the kappa needs only these sums.
struct Agreement {
  double count = 0, actual = 0, graded = 0, squares = 0, products = 0;

  // A `weight` of -1 takes a row out again.
  void add(double one_actual, double one_graded, double weight = 1) {
    count += weight;
    actual += weight * one_actual;
    graded += weight * one_graded;
    squares += weight * (one_actual * one_actual + one_graded * one_graded);
    products += weight * one_actual * one_graded;
  }

  void regrade(double one_actual, double from, double to) {
    add(one_actual, from, -1);
    add(one_actual, to);
  }

  double kappa() const {
    return 1 - ratio(squares - 2 * products, squares - 2 * actual * graded / count);
  }
};

}  // namespace

std::optional<Grades> grades_among(std::span<const double> values) {
  double lowest = INFINITY, highest = -INFINITY;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    if (value != std::floor(value) || std::abs(value) > Grades::kLargest) return std::nullopt;
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
  }
  if (lowest > highest) return std::nullopt;
  const Grades grades{std::llround(lowest), std::llround(highest)};
  return grades.is_sound() ? std::optional(grades) : std::nullopt;
}

std::vector<double> halfway_cuts(Grades grades) {
  std::vector<double> cuts;
  for (int64_t below = grades.lowest; below < grades.highest; ++below) {
    cuts.push_back(static_cast<double>(below) + 0.5);
  }
  return cuts;
}

int64_t grade_of(double value, Grades grades, std::span<const double> cuts) {
  return grades.lowest + std::ranges::count_if(cuts, [&](double cut) { return value >= cut; });
}

double quadratic_kappa(std::span<const double> actual, std::span<const double> graded) {
  Agreement all;
  for (size_t i = 0; i < actual.size(); ++i) all.add(actual[i], graded[i]);
  return all.kappa();
}

std::vector<double> best_cuts(std::span<const double> actual, std::span<const double> values,
                              Grades grades) {
  constexpr int kMostRounds = 100;
  std::vector<double> cuts = halfway_cuts(grades);
  LargeVector<std::pair<double, double>> sorted;  // Each row's value, and its actual grade.
  Agreement now;
  for (size_t i = 0; i < values.size(); ++i) {
    sorted.emplace_back(values[i], actual[i]);
    now.add(actual[i], static_cast<double>(grade_of(values[i], grades, cuts)));
  }
  std::ranges::sort(sorted);
  const auto first_from = [&](double cut) {
    return std::ranges::lower_bound(sorted, cut, {}, [](const auto& row) { return row.first; });
  };

  // The rows between a cut's neighbours all get the grade above it, and then one by one that below.
  const auto improve = [&](size_t i) {
    const auto below = static_cast<double>(grades.lowest + static_cast<int64_t>(i));
    const auto first = i > 0 ? first_from(cuts[i - 1]) : sorted.begin();
    const auto last = i + 1 < cuts.size() ? first_from(cuts[i + 1]) : sorted.end();
    Agreement tried = now;
    for (auto row = first; row < first_from(cuts[i]); ++row) {
      tried.regrade(row->second, below, below + 1);
    }
    bool has_gained = false;
    for (auto row = first; row < last && row + 1 < sorted.end(); ++row) {
      tried.regrade(row->second, below + 1, below);
      if (row[1].first == row->first || !(tried.kappa() > now.kappa() + 1e-12)) continue;
      now = tried;
      cuts[i] =
          (row->first + (row + 1 < last || i + 1 == cuts.size() ? row[1].first : cuts[i + 1])) / 2;
      has_gained = true;
    }
    return has_gained;
  };
  bool has_gained = true;
  for (int round = 0; round < kMostRounds && std::exchange(has_gained, false); ++round) {
    for (size_t i = 0; i < cuts.size(); ++i) has_gained |= improve(i);
  }
  return cuts;
}

}  // namespace octavo
