#include "batch/sampler.h"

#include <numeric>
#include <set>

#include "batch/order.h"
#include "support.h"

namespace octavo::test {
namespace {

// Sorted, as many files are, and far from even.
Strata random_classes(Random& random) {
  Strata classes;
  for (int32_t c = 0, count = 2 + static_cast<int32_t>(random.below(6)); c < count; ++c) {
    classes.insert(classes.end(), 1 + random.below(1 + random.below(300)), c);
  }
  return classes;
}

// How often each example occurs.
std::vector<int64_t> count_epoch(StepOrder& order, int64_t epoch, size_t examples, int64_t size) {
  std::vector<int64_t> counts(examples);
  for (int64_t step = 0; step < order.steps_per_epoch(); ++step) {
    const std::vector<int32_t> own = order.examples(epoch * order.steps_per_epoch() + step);
    EXPECT_EQ(std::ssize(own), std::min(order.batch_size(), size - step * order.batch_size()));
    for (const int32_t example : own) ++counts[example];
  }
  return counts;
}

TEST(Sampler, EachClassGetsTheSameAndItsExamplesAsEvenlyAsCanBe) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Strata classes = random_classes(random);
    const std::vector<int64_t> sizes = stratum_sizes(classes);
    const bool is_up = trial % 2 == 0;
    const int64_t each = is_up ? std::ranges::max(sizes) : std::ranges::min(sizes);
    const std::vector<int32_t> lengths(classes.size(), 9);
    StepOrder order(lengths, static_cast<int64_t>(1 + random.below(40)), trial,
                    {is_up ? Balance::kUpsample : Balance::kDownsample, classes});
    const std::vector<int64_t> counts =
        count_epoch(order, trial % 3, classes.size(), each * std::ssize(sizes));
    std::vector<int64_t> totals(sizes.size());
    for (size_t example = 0; example < classes.size(); ++example) {
      const int64_t size = sizes[classes[example]];
      ASSERT_THAT(counts[example], ::testing::AnyOf(each / size, divide_up(each, size)));
      totals[classes[example]] += counts[example];
    }
    ASSERT_THAT(totals, ::testing::Each(each));
  }
}

TEST(Sampler, DownsamplingComesToEveryExampleAlike) {
  Strata classes(100);
  std::fill_n(classes.begin(), 20, 1);
  const std::vector<int32_t> lengths(100, 9);
  StepOrder order(lengths, 8, 1, {Balance::kDownsample, classes});
  std::vector<int64_t> seen(100);
  for (int epoch = 0; epoch < 1000; ++epoch) {
    std::ranges::transform(seen, count_epoch(order, epoch, 100, 40), seen.begin(), std::plus());
  }
  // Binomial, with a mean of 250 and a standard deviation of 14.
  for (int example = 20; example < 100; ++example) EXPECT_NEAR(seen[example], 250, 60);
}

TEST(Sampler, WeightsGiveEachClassTheSameTotal) {
  const Sampler sampler(Balance::kWeights, {0, 0, 0, 2});
  EXPECT_EQ(sampler.epoch_size(), 4);
  EXPECT_FLOAT_EQ(sampler.weight(1), 2.0F / 3);
  EXPECT_FLOAT_EQ(sampler.weight(3), 2);
}

TEST(Order, MixesAFileThatIsSortedByLabel) {
  const std::vector<int32_t> lengths(64'000, 9);
  StepOrder order(lengths, 64, 1);
  for (int64_t step = 0; step < order.steps_per_epoch(); ++step) {
    const auto early =
        std::ranges::count_if(order.examples(step), [](int32_t i) { return i < 32'000; });
    ASSERT_NEAR(early, 32, 20);  // Five standard deviations.
  }
}

TEST(Sampler, AStratifiedPickHasEachShareToWithinARow) {
  Random random(2);
  for (int trial = 0; trial < 300; ++trial) {
    const Strata classes = random_classes(random);
    const auto count = static_cast<int64_t>(random.below(classes.size() + 1));
    const auto picked_of_each = [&](bool leaves_one) {
      const std::vector<bool> is_picked =
          pick_stratified(classes, count, leaves_one, Random(trial));
      std::vector<int64_t> picked(classes.back() + 1);
      for (size_t row = 0; row < classes.size(); ++row) {
        picked[classes[row]] += is_picked[row] ? 1 : 0;
      }
      return picked;
    };
    const std::vector<int64_t> sizes = stratum_sizes(classes), picked = picked_of_each(false),
                               held = picked_of_each(true);
    ASSERT_EQ(std::accumulate(picked.begin(), picked.end(), int64_t{0}), count);
    for (size_t c = 0; c < sizes.size(); ++c) {
      ASSERT_NEAR(picked[c],
                  static_cast<double>(sizes[c] * count) / static_cast<double>(classes.size()), 1);
      ASSERT_LT(held[c], sizes[c]);
    }
  }
}

TEST(Sampler, GroupsArePickedWholeAndNeverAll) {
  Random random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const Strata groups = random_classes(random);
    const std::vector<bool> is_picked =
        pick_groups(groups, static_cast<int64_t>(1 + random.below(groups.size())), Random(trial));
    std::set<int32_t> sides[2];
    for (size_t row = 0; row < groups.size(); ++row) {
      sides[is_picked[row] ? 1 : 0].insert(groups[row]);
    }
    ASSERT_FALSE(sides[0].empty() || sides[1].empty());
    ASSERT_EQ(sides[0].size() + sides[1].size(), groups.back() + 1);
  }
}

}  // namespace
}  // namespace octavo::test
