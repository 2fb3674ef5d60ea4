#include "kernels/rowwise.h"

#include <cmath>
#include <numbers>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rowwise.cc"
#include <hwy/foreach_target.h>  // Must come before any other header of Highway.

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::kernels::HWY_NAMESPACE {
namespace {

// So that a batch of short texts has a task for each of 64 cores.
constexpr int64_t kTaskRows = 12;

struct Normal {
  Floats density, cumulative;
};

// The standard normal distribution, by formula 26.2.17 of Abramowitz and Stegun, whose error is
// below 7.5e-8. One exponential serves for both functions.
HWY_INLINE Normal normal(Floats x) {
  constexpr float kPeak = std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
  const Floats density = splat(kPeak) * exp_or_zero(splat(-0.5F) * x * x);
  const Floats t = splat(1) / hn::MulAdd(splat(0.2316419F), hn::Abs(x), splat(1));
  Floats series = splat(1.330274429F);
  for (const float term : {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F}) {
    series = hn::MulAdd(series, t, splat(term));
  }
  const Floats tail = density * series * t;
  return {density, hn::IfThenElse(x < hn::Zero(kF32), tail, splat(1) - tail)};
}

void gelu_forward(const float* x, int64_t count, float* y, const Workers& workers) {
  for_each_element(count, workers, [=](auto at) HWY_ATTR {
    at.store(at.load(x) * normal(at.load(x)).cumulative, y);
  });
}

void gelu_backward(const float* x, int64_t count, const float* dy, float* dx,
                   const Workers& workers) {
  for_each_element(count, workers, [=](auto at) HWY_ATTR {
    const Normal n = normal(at.load(x));
    at.store(at.load(dy) * hn::MulAdd(at.load(x), n.density, n.cumulative), dx);
  });
}

// One row's mean and the inverse of its deviation.
class Moments {
 public:
  Moments(const float* x, int64_t width, float epsilon) : x_(x) {
    const float share = 1 / static_cast<float>(width);
    mean_ = share * sum_over(0, width, [&](auto at) HWY_ATTR { return at.load(x); });
    const float variance = share * sum_over(0, width, [&](auto at) HWY_ATTR {
                             const Floats centred = at.load(x) - splat(mean_);
                             return centred * centred;
                           });
    inverse_deviation_ = 1 / std::sqrt(variance + epsilon);
  }

  float inverse_deviation() const { return inverse_deviation_; }

  template <class At>
  HWY_INLINE Floats normalised(At at) const {
    return (at.load(x_) - splat(mean_)) * splat(inverse_deviation_);
  }

 private:
  const float* x_;
  float mean_ = 0, inverse_deviation_ = 0;
};

void norm_forward(const LayerNorm& in, const float* bias, float* y, const Workers& workers) {
  workers.for_each(divide_up(in.rows, kTaskRows), [&](int64_t task) HWY_ATTR {
    for (int64_t row = task * kTaskRows; row < std::min(in.rows, (task + 1) * kTaskRows); ++row) {
      const Moments x(in.x + row * in.width, in.width, in.epsilon);
      for_each_vector(0, in.width, [&](auto at) HWY_ATTR {
        at.store(hn::MulAdd(x.normalised(at), at.load(in.scale), at.load(bias)),
                 y + row * in.width);
      });
    }
  });
}

// Writes one row of dx, and adds the row's share to d_scale and d_bias.
void norm_backward_row(const LayerNorm& in, int64_t row, const LayerNormGradient& d) {
  const Moments x(in.x + row * in.width, in.width, in.epsilon);
  const float* dy = d.dy + row * in.width;
  const auto g = [&](auto at) HWY_ATTR { return at.load(dy) * at.load(in.scale); };
  const float share = 1 / static_cast<float>(in.width);
  const float mean_g = share * sum_over(0, in.width, g);
  const float mean_gx =
      share * sum_over(0, in.width, [&](auto at) HWY_ATTR { return g(at) * x.normalised(at); });
  for_each_vector(0, in.width, [&](auto at) HWY_ATTR {
    const Floats centred = g(at) - hn::MulAdd(x.normalised(at), splat(mean_gx), splat(mean_g));
    at.store(centred * splat(x.inverse_deviation()), d.dx + row * in.width);
    at.store(hn::MulAdd(at.load(dy), x.normalised(at), at.load(d.d_scale)), d.d_scale);
    at.store(at.load(dy) + at.load(d.d_bias), d.d_bias);
  });
}

void norm_backward(const LayerNorm& in, const LayerNormGradient& d, const Workers& workers) {
  // Each task has sums of its own, which are added in a fixed order.
  const int64_t tasks = divide_up(in.rows, kTaskRows);
  std::vector<float> sums(tasks * 2 * in.width);
  workers.for_each(tasks, [&](int64_t task) HWY_ATTR {
    float* own = &sums[task * 2 * in.width];
    for (int64_t row = task * kTaskRows; row < std::min(in.rows, (task + 1) * kTaskRows); ++row) {
      norm_backward_row(in, row, {d.dy, d.dx, own, own + in.width});
    }
  });
  for (int64_t i = std::ssize(sums) - 1; i >= 2 * in.width; --i) sums[i - 2 * in.width] += sums[i];
  std::copy_n(sums.begin(), in.width, d.d_scale);
  std::copy_n(sums.begin() + in.width, in.width, d.d_bias);
}

}  // namespace
}  // namespace octavo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::kernels {

HWY_EXPORT(gelu_forward);
HWY_EXPORT(gelu_backward);
HWY_EXPORT(norm_forward);
HWY_EXPORT(norm_backward);

void gelu(const float* x, int64_t count, float* y, const Workers& workers) {
  HWY_DYNAMIC_DISPATCH(gelu_forward)(x, count, y, workers);
}

void gelu_gradient(const float* x, int64_t count, const float* dy, float* dx,
                   const Workers& workers) {
  HWY_DYNAMIC_DISPATCH(gelu_backward)(x, count, dy, dx, workers);
}

void layer_norm(const LayerNorm& in, const float* bias, float* y, const Workers& workers) {
  HWY_DYNAMIC_DISPATCH(norm_forward)(in, bias, y, workers);
}

void layer_norm_gradient(const LayerNorm& in, const LayerNormGradient& d, const Workers& workers) {
  HWY_DYNAMIC_DISPATCH(norm_backward)(in, d, workers);
}

}  // namespace octavo::kernels
#endif
