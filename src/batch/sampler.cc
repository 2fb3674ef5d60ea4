#include "batch/sampler.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/strings.h"
#include "table/limits.h"

namespace octavo {
namespace {

// Takes exactly `wanted` of the `left` items that it is offered in turn, any of them as likely.
struct Quota {
  int64_t wanted, left;

  bool takes(Random& random) {
    const bool is_taken = std::cmp_less(random.below(left--), wanted);
    wanted -= is_taken ? 1 : 0;
    return is_taken;
  }
};

}  // namespace

std::vector<int64_t> stratum_sizes(const Strata& strata) {
  std::vector<int64_t> sizes(strata.empty() ? 0 : std::ranges::max(strata) + 1);
  for (const int32_t stratum : strata) ++sizes[stratum];
  return sizes;
}

Sampler::Sampler(Balance balance, Strata classes)
    : examples_(std::ssize(classes)),
      epoch_size_(examples_),
      classes_(std::make_shared<Strata>(std::move(classes))),
      sizes_(stratum_sizes(*classes_)) {
  std::vector<int64_t> present = sizes_;
  std::erase(present, 0);
  if (balance == Balance::kUpsample) each_ = std::ranges::max(present);
  if (balance == Balance::kDownsample) each_ = std::ranges::min(present);
  if (each_ > 0) epoch_size_ = each_ * std::ssize(present);
  if (epoch_size_ > kMostRows) {
    throw InputError(
        "an upsampled epoch would have {}, past the limit of {}\npass --balance weights",
        counted(epoch_size_, "example"), with_commas(kMostRows));
  }
  if (balance != Balance::kWeights) return;
  for (const int64_t size : sizes_) {
    const int64_t whole = std::max<int64_t>(1, size) * std::ssize(present);
    weights_.push_back(
        static_cast<float>(static_cast<double>(examples_) / static_cast<double>(whole)));
  }
}

Sampler Sampler::among(Strata members) const {
  Sampler part = *this;
  part.members_ = std::make_shared<Strata>(std::move(members));
  return part;
}

Sampler Sampler::followed_by(int64_t first, int64_t last) const {
  Sampler longer = *this;
  longer.first_extra_ = first;
  longer.last_extra_ = last;
  return longer;
}

float Sampler::weight(int64_t example) const {
  if (example >= first_extra_ && example < last_extra_) return 1;
  if (members_) {
    const auto member = std::ranges::lower_bound(*members_, example);
    if (member == members_->end() || *member != example) return 0;
    example = member - members_->begin();
  }
  return weights_.empty() ? 1 : weights_[(*classes_)[example]];
}

void Sampler::draw(Random random, std::vector<int32_t>& epoch) const {
  draw_own(random, epoch);
  if (members_) {
    for (int32_t& example : epoch) example = (*members_)[example];
  }
  epoch.resize(epoch_size());
  std::iota(epoch.begin() + epoch_size_, epoch.end(), static_cast<int32_t>(first_extra_));
}

void Sampler::draw_own(Random random, std::vector<int32_t>& epoch) const {
  epoch.resize(epoch_size_);
  if (each_ == 0) return std::iota(epoch.begin(), epoch.end(), 0);
  std::vector<int64_t> repeats;
  std::vector<Quota> extras;
  for (const int64_t size : sizes_) {
    repeats.push_back(size > 0 ? each_ / size : 0);
    extras.push_back({each_ - repeats.back() * size, size});
  }
  auto next = epoch.begin();
  for (int32_t example = 0; example < examples_; ++example) {
    const int32_t own = (*classes_)[example];
    next = std::fill_n(next, repeats[own] + (extras[own].takes(random) ? 1 : 0), example);
  }
}

std::vector<bool> pick_stratified(const Strata& strata, int64_t count, bool leaves_one,
                                  Random random) {
  // Shares are rounded as running totals, so that they add up.
  const int64_t rows = std::ssize(strata);
  std::vector<Quota> quotas;
  int64_t passed = 0, picked = 0;
  for (const int64_t size : stratum_sizes(strata)) {
    passed += size;
    const int64_t most = std::max<int64_t>(0, size - (leaves_one ? 1 : 0));
    quotas.push_back({std::min(most, (passed * count + rows / 2) / rows - picked), size});
    picked += quotas.back().wanted;
  }
  std::vector<bool> is_picked(rows);
  for (int64_t row = 0; row < rows; ++row) is_picked[row] = quotas[strata[row]].takes(random);
  return is_picked;
}

std::vector<bool> pick_stratified_groups(const Strata& strata, const Strata& groups, int64_t count,
                                         Random random) {
  const std::vector<int64_t> sizes = stratum_sizes(groups);
  LargeVector<int32_t> order;
  std::vector<int64_t> totals(stratum_sizes(strata).size());
  for (int32_t first = 0; first < std::ssize(sizes); ++first) {
    if (sizes[first] > 0) order.push_back(first);
    totals[strata[first]] += sizes[first];
  }
  if (order.size() == groups.size()) return pick_stratified(strata, count, true, random);
  random.shuffle(std::span(order));
  std::ranges::stable_sort(order, {}, [&](int32_t first) { return strata[first]; });

  // Each stratum keeps the group of its row that comes last in that order.
  LargeVector<int32_t> places(sizes.size());
  for (int32_t place = 0; const int32_t first : order) places[first] = place++;
  std::vector<int32_t> last_places(totals.size(), -1);
  for (size_t row = 0; row < groups.size(); ++row) {
    last_places[strata[row]] = std::max(last_places[strata[row]], places[groups[row]]);
  }
  std::vector<bool> must_stay(groups.size());
  for (const int32_t place : last_places) {
    if (place >= 0) must_stay[order[place]] = true;
  }

  // What one stratum is short of, or over, passes on to the next.
  const double share = static_cast<double>(count) / static_cast<double>(groups.size());
  std::vector<bool> is_picked(groups.size());
  double owed = 0;
  int32_t stratum = -1;
  for (const int32_t first : order) {
    if (std::exchange(stratum, strata[first]) != strata[first]) {
      owed += share * static_cast<double>(totals[stratum]);
    }
    const auto size = static_cast<double>(sizes[first]);
    if (size > 2 * owed || must_stay[first]) continue;
    is_picked[first] = true;
    owed -= size;
  }
  for (size_t row = 0; row < groups.size(); ++row) is_picked[row] = is_picked[groups[row]];
  return is_picked;
}

std::vector<bool> pick_groups(const Strata& groups, int64_t count, Random random) {
  const std::vector<int64_t> sizes = stratum_sizes(groups);
  std::vector<int32_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(std::span(order));
  std::vector<bool> is_group_picked(sizes.size()), is_picked(groups.size());
  int64_t picked = 0;
  for (size_t i = 0; i + 1 < order.size(); ++i) {
    if (picked > 0 && 2 * picked + sizes[order[i]] > 2 * count) break;
    is_group_picked[order[i]] = true;
    picked += sizes[order[i]];
  }
  for (size_t row = 0; row < groups.size(); ++row) is_picked[row] = is_group_picked[groups[row]];
  return is_picked;
}

}  // namespace octavo
