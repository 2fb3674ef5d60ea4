#include "report/chart.h"

#include <algorithm>
#include <cmath>

#include "base/strings.h"

namespace octavo {
namespace {

constexpr size_t kMostPoints = 300, kMostDots = 30, kColours = 6;
constexpr double kLeft = 48, kRight = 324, kTop = 8, kBottom = 176;

// A range with ticks at round numbers.
struct Axis {
  Axis(double low, double high, double least_tick) {
    if (high - low <= 1e-6 * std::abs(high)) {
      const double margin = high == 0 ? 1 : std::abs(high) / 100;
      low -= low == 0 ? 0 : margin;
      high += margin;
    }
    const double wanted = std::max((high - low) / 5, least_tick);
    const double power = std::pow(10, std::floor(std::log10(wanted)));
    for (const double factor : {10, 5, 2, 1}) {
      if (factor * power >= wanted) tick = factor * power;
    }
    first = std::floor(low / tick);
    last = std::ceil(high / tick);
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int i = 0; first + i <= last; ++i) values.push_back((first + i) * tick);
    return values;
  }
  double share(double value) const { return (value / tick - first) / (last - first); }

  double tick = 1, first = 0, last = 1;  // The ends count ticks.
};

double height_of(const Axis& up, double value) { return std::lerp(kBottom, kTop, up.share(value)); }

Html grid_lines(const Axis& up) {
  Html svg;
  for (const double value : up.ticks()) {
    svg += Html(R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)"
                R"(<text x="{3}" y="{2:.1f}" dy="4" text-anchor="end">{4:.5g}</text>)",
                kLeft, kRight, height_of(up, value), kLeft - 5, value);
  }
  return svg;
}

Html figure(std::string_view title, const Html& keys, const Html& svg, double height) {
  return Html(R"(<figure><figcaption><b>{0}</b> {1}</figcaption>)"
              R"(<svg viewBox="0 0 344 {3}" role="img" aria-label="{0}">{2}</svg></figure>)"
              "\n",
              title, keys, svg, height);
}

}  // namespace

void Curve::add(int64_t step, double value) {
  if (in_last_ == 0 && points_.size() == kMostPoints) {
    for (size_t i = 0; i < kMostPoints / 2; ++i) {
      const Point a = points_[2 * i], b = points_[2 * i + 1];
      points_[i] = {(a.step + b.step) / 2, (a.value + b.value) / 2};
    }
    points_.resize(kMostPoints / 2);
    stretch_ *= 2;
  }
  if (in_last_ == 0) points_.emplace_back();
  Point& mean = points_.back();
  const auto count = static_cast<double>(++in_last_);
  mean = {mean.step + (static_cast<double>(step) - mean.step) / count,
          mean.value + (value - mean.value) / count};
  in_last_ %= stretch_;
}

Html colour_style(size_t colour) { return Html("color:var(--c{})", colour % kColours); }

Html colour_key(size_t colour, std::string_view name) {
  return Html(R"(<span class="key"><i style="{}"></i>{}</span> )", colour_style(colour), name);
}

Html draw_chart(std::string_view title, const std::vector<Line>& lines, int64_t steps) {
  double low = INFINITY, high = -INFINITY;
  for (const Line& line : lines) {
    for (const Curve::Point& point : line.curve->points()) {
      low = std::min(low, point.value);
      high = std::max(high, point.value);
    }
  }
  if (!std::isfinite(high - low)) return {};
  const auto end = static_cast<double>(std::max<int64_t>(steps, 1));
  const Axis up(low, high, 0);
  const auto x = [&](double step) { return std::lerp(kLeft, kRight, step / end); };
  const auto y = [&](double value) { return height_of(up, value); };

  Html keys, svg = grid_lines(up);
  for (const double step : Axis(0, end, 1).ticks()) {
    if (step > end) break;
    svg += Html(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x(step), kBottom + 16,
                step == 0 ? "step 0" : with_commas(std::llround(step)));
  }
  for (const auto& [name, curve, colour] : lines) {
    if (!name.empty() && !curve->points().empty()) keys += colour_key(colour, name);
    Html path, dots;
    for (const auto& [step, value] : curve->points()) {
      path += Html("{:.1f},{:.1f} ", x(step), y(value));
      if (curve->points().size() > kMostDots) continue;
      dots +=
          Html(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"><title>step {}: {:.4g}</title></circle>)",
               x(step), y(value), step, value);
    }
    svg += Html(R"(<g style="{}"><polyline points="{}"/>{}</g>)", colour_style(colour), path, dots);
  }
  return figure(title, keys, svg, kBottom + 22);
}

Html draw_plot(const Plot& plot, const PlotWords& words) {
  double low = words.is_of_shares ? 0 : INFINITY, high = words.is_of_shares ? 1 : -INFINITY;
  for (const Plot::Point& point : plot.points) {
    low = std::min({low, point[0], point[1]});
    high = std::max({high, point[0], point[1]});
  }
  if (plot.points.empty() || !std::isfinite(high - low)) return {};
  const Axis axis(low, high, 0);  // For both sides, so that the diagonal means "equal".
  const auto x = [&](double value) { return std::lerp(kLeft, kRight, axis.share(value)); };
  const auto dot = [&](const Plot::Point& point, double radius) {
    return Html(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}"/>)", x(point[0]),
                height_of(axis, point[1]), radius);
  };

  Html svg = grid_lines(axis), path, dots;
  for (const double value : axis.ticks()) {
    svg += Html(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:.5g}</text>)", x(value),
                kBottom + 16, value);
  }
  svg +=
      Html(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)"
           R"svg(<text transform="translate(10 {}) rotate(-90)" text-anchor="middle">{}</text>)svg",
           (kLeft + kRight) / 2, kBottom + 32, words.across, (kTop + kBottom) / 2, words.up);
  if (words.has_diagonal) {
    svg += Html(R"(<line class="equal" x1="{}" y1="{}" x2="{}" y2="{}"/>)", kLeft, kBottom, kRight,
                kTop);
  }
  for (const Plot::Point& point : plot.points) {
    if (words.is_of_shares) path += Html("{:.1f},{:.1f} ", x(point[0]), height_of(axis, point[1]));
    if (words.has_dots) dots += dot(point, 2.5);
  }
  svg += Html(R"(<g style="{};fill-opacity:{}"><polyline points="{}"/>{}</g>)", colour_style(0),
              words.is_of_shares ? 1 : 0.35, path, dots);
  if (plot.chosen) svg += Html(R"(<g style="{}">{}</g>)", colour_style(1), dot(*plot.chosen, 4.5));
  return figure(words.title, plot.chosen ? colour_key(1, words.chosen) : Html(), svg, kBottom + 38);
}

}  // namespace octavo
