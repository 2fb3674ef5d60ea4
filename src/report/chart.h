// Curves over a run's steps, and the pictures of those and of a model's plots.
#pragma once

#include <vector>

#include "base/event_types.h"
#include "report/html.h"

namespace octavo {

// However many values it is given, it holds some hundreds of points: the means of equal stretches.
class Curve {
 public:
  struct Point {
    double step = 0, value = 0;
  };

  void add(int64_t step, double value);
  const std::vector<Point>& points() const { return points_; }

 private:
  std::vector<Point> points_;
  int64_t stretch_ = 1, in_last_ = 0;
};

struct Line {
  std::string name;
  const Curve* curve;
  size_t colour = 0;
};

// A figure in SVG, from step 0 to `steps`. Nothing, if no line has a point.
Html draw_chart(std::string_view title, const std::vector<Line>& lines, int64_t steps);

struct PlotWords {
  std::string title;
  std::string_view across, up;
  std::string chosen;
  bool is_of_shares = true;  // Then it is a line, from 0 to 1 on both sides.
  bool has_dots = false, has_diagonal = true;
};

// Nothing, if it has no point.
Html draw_plot(const Plot& plot, const PlotWords& words);

// The style that gives an element one of the page's colours, and a name beside a patch of it.
Html colour_style(size_t colour);
Html colour_key(size_t colour, std::string_view name);

}  // namespace octavo
