#include "tasks/tuning.h"

#include <cmath>
#include <numeric>

#include "tasks/statistics.h"

namespace octavo {
namespace {

constexpr double kLeastScale = 0.01, kMostScale = 20;

// A convex loss at one calibration, with its derivatives by the scale (s) and the offset (o).
struct Bowl {
  double loss = 0, s = 0, o = 0;
  double ss = 1e-9, so = 0, oo = 1e-9;  // It is never quite flat, so a step is always finite.
};

// Newton's method, with each step halved until it goes down.
Calibration lowest_point(Calibration at, const std::function<Bowl(Calibration)>& measure) {
  constexpr int kMostMeasures = 60;
  Bowl here = measure(at);
  double share = 1;
  for (int i = 0; i < kMostMeasures; ++i) {
    const double free = (here.so * here.o - here.oo * here.s) /
                        std::max(1e-18, here.ss * here.oo - here.so * here.so);
    const double scale = std::clamp(at.scale + free, kLeastScale, kMostScale) - at.scale;
    const double offset = -(here.o + here.so * scale) / here.oo;
    if (share * (std::abs(scale) + std::abs(offset)) < 1e-5) break;
    const Calibration next{at.scale + share * scale, at.offset + share * offset};
    if (const Bowl there = measure(next); there.loss <= here.loss) {
      at = next;
      here = there;
      share = 1;
    } else {
      share /= 2;
    }
  }
  return at;
}

}  // namespace

// The targets are drawn in by one row on each side, so rows that are all right do not give
// certainty.
Calibration calibrate_sigmoid(std::span<const float> logits, std::span<const float> targets) {
  const double positives = std::accumulate(targets.begin(), targets.end(), 0.0);
  const double low = 1 / (static_cast<double>(targets.size()) - positives + 2);
  const double high = 1 - 1 / (positives + 2);
  return lowest_point({}, [&](Calibration at) {
    Bowl bowl;
    for (size_t i = 0; i < logits.size(); ++i) {
      const double x = logits[i], z = at.scale * x + at.offset, p = sigmoid(z);
      const double wanted = std::lerp(low, high, double{targets[i]}), bend = p * (1 - p);
      bowl.loss += std::max(z, 0.0) - std::log(std::max(p, 1 - p)) - wanted * z;
      bowl.s += (p - wanted) * x;
      bowl.o += p - wanted;
      bowl.ss += bend * x * x;
      bowl.so += bend * x;
      bowl.oo += bend;
    }
    return bowl;
  });
}

double calibrate_softmax(const Matrix<float>& logits, const Matrix<float>& targets, Rows rows) {
  // One number needs no more than a million logits, taken evenly from the rows.
  const int64_t enough = std::max(2 * kLeastRowsToCalibrate, 1'000'000 / logits.columns());
  const size_t stride = 1 + rows.size() / enough;
  const double doubt = static_cast<double>(stride) / static_cast<double>(rows.size() + stride);
  const auto measure = [&](Calibration at) {
    Bowl bowl;
    for (size_t i = 0; i < rows.size(); i += stride) {
      const std::span<const float> row = logits[rows[i]];
      const double most = std::ranges::max(row);
      double total = 0, first = 0, second = 0, plain = 0;
      for (const float logit : row) {
        const double x = logit - most, e = std::exp(at.scale * x);
        total += e;
        first += e * x;
        second += e * x * x;
        plain += x / static_cast<double>(row.size());
      }
      const std::span<const float> own = targets[rows[i]];
      const double right =
          (own.size() > 1 ? std::inner_product(own.begin(), own.end(), row.begin(), 0.0)
                          : row[static_cast<size_t>(own[0])]) -
          most;
      const double wanted = std::lerp(right, plain, doubt), mean = first / total;
      bowl.loss += std::log(total) - at.scale * wanted;
      bowl.s += mean - wanted;
      bowl.ss += second / total - mean * mean;
    }
    return bowl;
  };
  return lowest_point({}, measure).scale;
}

}  // namespace octavo
