// Seeded choices among examples and rows: what an epoch holds, and what is set aside.
#pragma once

#include <memory>

#include "base/random.h"
#include "base/scratch.h"

namespace octavo {

// For each row, the number of its class or of another group, from 0.
using Strata = LargeVector<int32_t>;

std::vector<int64_t> stratum_sizes(const Strata& strata);

enum class Balance { kNone, kUpsample, kDownsample, kWeights };

// Copies are cheap.
class Sampler {
 public:
  // Each example once.
  explicit Sampler(int64_t examples = 0) : examples_(examples), epoch_size_(examples) {}
  Sampler(Balance balance, Strata classes);

  // The same, where its examples are only these of a larger set, in rising order.
  Sampler among(Strata members) const;

  // The same, and in each epoch also the examples [first, last), which come after all of its own.
  Sampler followed_by(int64_t first, int64_t last) const;

  int64_t epoch_size() const { return epoch_size_ + last_extra_ - first_extra_; }

  // An epoch's examples, unshuffled. Resampled, each class has as many as the largest or the
  // smallest: all of its examples as often as they fit, and a fresh random part for the rest.
  void draw(Random random, std::vector<int32_t>& epoch) const;

  // With kWeights, the factor that gives each class the same total. Its mean is 1.
  // It is 0 for an example that is no member.
  float weight(int64_t example) const;

 private:
  void draw_own(Random random, std::vector<int32_t>& epoch) const;

  int64_t examples_, epoch_size_;
  int64_t each_ = 0;  // An epoch's examples of each class, if they are resampled.
  int64_t first_extra_ = 0, last_extra_ = 0;
  std::shared_ptr<const Strata> classes_, members_;
  std::vector<int64_t> sizes_;
  std::vector<float> weights_;
};

// Picks `count` rows, of each stratum its share. With `leaves_one`, never all of a stratum, though
// that may make them fewer.
std::vector<bool> pick_stratified(const Strata& strata, int64_t count, bool leaves_one,
                                  Random random);

// As pick_stratified with `leaves_one`, but a group of rows goes whole, and counts for the stratum
// of its first row. A group's number is that row's.
std::vector<bool> pick_stratified_groups(const Strata& strata, const Strata& groups, int64_t count,
                                         Random random);

// Picks whole groups, but never all, until they come closest to `count` rows.
std::vector<bool> pick_groups(const Strata& groups, int64_t count, Random random);

}  // namespace octavo
