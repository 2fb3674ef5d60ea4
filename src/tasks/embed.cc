// A vector for each text, in which an anchor lies nearest to its own positive. Its rivals are all
// the other positives and negatives of the step (Henderson et al., 2017), which is the loss that
// sentence-transformers calls MultipleNegativesRankingLoss. A row's examples are its anchor, its
// positive and any negative.
#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "base/parallel.h"
#include "graph/ops.h"
#include "models/model.h"
#include "tasks/statistics.h"
#include "tasks/table.h"
#include "tasks/task.h"

namespace octavo {
namespace {

constexpr double kScale = 20;  // Of cosines, to make them logits.
// A longer file is ranked in equal parts, since the work grows with the square of this.
constexpr int64_t kMostRankedRows = 10'000;

// The texts that are no rivals to a row's positive: its copies, its anchor, and the positives that
// the same anchor has in other rows. Texts go by the hashes of their tokens.
class Relatives {
 public:
  Relatives(const Dataset& data, Rows rows) {
    for (const int64_t row : rows) {
      const int64_t anchor = data.examples_of(row).first;
      const uint64_t hash = data.tokens.hash(anchor);
      of_anchor_[hash].insert({hash, data.tokens.hash(anchor + 1)});
    }
  }

  const std::set<uint64_t>& of(uint64_t anchor) const { return of_anchor_.at(anchor); }

 private:
  std::unordered_map<uint64_t, std::set<uint64_t>> of_anchor_;
};

// In several sums at once, which a compiler may then take as one vector.
float dot(std::span<const float> a, std::span<const float> b) {
  constexpr size_t kLanes = 16;
  float sums[kLanes] = {};
  const size_t whole = a.size() - a.size() % kLanes;
  for (size_t i = 0; i < whole; i += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  return std::inner_product(a.begin() + static_cast<int64_t>(whole), a.end(),
                            b.begin() + static_cast<int64_t>(whole),
                            std::reduce(sums, sums + kLanes));
}

std::vector<float> direction(std::span<const float> vector) {
  const float length = std::max(std::sqrt(dot(vector, vector)), 1e-12F);
  std::vector<float> unit;
  for (const float x : vector) unit.push_back(x / length);
  return unit;
}

class Embed : public Task {
 public:
  // The columns of a labelled row's estimates. Its list is its first text's embedding.
  enum Column { kRowLoss, kReciprocalRank, kIsFirst, kIsInTen, kColumns };

  using Task::Task;

  Matrix<float> targets(const Dataset& data, BadRows&) const override { return {data.rows(), 1}; }

  Json label(const Split&, int64_t) const override { return nullptr; }

  // Each row's positive, and then its negative if any row has one.
  int64_t step_columns(int64_t batch_size) const override {
    return batch_size * (spec().group_size - 1);
  }

  void step_targets(const Split& split, Rows rows, Matrix<float>& targets) const override {
    const Dataset& data = split.data;
    const size_t each = spec().group_size - 1;
    std::vector<std::optional<uint64_t>> candidates(targets.columns());
    for (size_t i = 0; i < rows.size(); ++i) {
      const auto [anchor, last] = data.examples_of(rows[i]);
      for (int64_t own = 1; anchor + own < last; ++own) {
        candidates[i * each + own - 1] = data.tokens.hash(anchor + own);
      }
    }
    const Relatives relatives(data, rows);
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      const std::set<uint64_t>& kin =
          relatives.of(data.tokens.hash(data.examples_of(rows[i]).first));
      std::ranges::transform(candidates, targets[i].begin(), [&](const auto& text) {
        return text && !kin.contains(*text) ? 0 : kNoCandidate;
      });
      targets[i][i * each] = 1;
    }
  }

  Tensor losses(const LossInputs& in) const override {
    const Tensors parts = split(unit_length(in.logits), {1, spec().group_size - 1}, 1);
    const auto as_rows = [](const Tensor& x) { return reshape(x, {-1, x.dim(-1)}); };
    return candidate_losses(kScale * einsum("aw,cw->ac", as_rows(parts[0]), as_rows(parts[1])), in);
  }

  // Any row's positive is as likely as any other's.
  Prior prior(const Split& split, const RowWeight&) const override {
    return {.loss = std::log(std::min(split.data.rows(), kMostRankedRows))};
  }

  // By chance the reciprocal rank among n is about ln(n) / n.
  bool beats_prior(const Split& split, const Scores& scores) const override {
    const double loss = prior(split, equal_weight).loss;
    return Task::beats_prior(split, scores) || scores["mrr"] > 2 * (1 + loss) / std::exp(loss);
  }

  Estimates decode(const Split& split, const Matrix<float>& logits) const override {
    const Dataset& data = split.data;
    Estimates estimates{.values = {data.rows(), kColumns}};
    for (int64_t row = 0; row < data.rows(); ++row) {
      const std::span<const float> own = logits[data.examples_of(row).first];
      estimates.lists.emplace_back(own.begin(), own.end());
    }
    const LargeVector<int64_t> all = all_rows(split);
    const int64_t parts = data.is_labelled() ? divide_up(data.rows(), kMostRankedRows) : 0;
    for (int64_t part = 0; part < parts; ++part) {
      const Rows rows = Rows(all).first((part + 1) * data.rows() / parts);
      rank_among(rows.subspan(part * data.rows() / parts), data, logits, estimates.values);
    }
    return estimates;
  }

  int64_t value_count() const override { return kColumns; }
  std::optional<size_t> list_size(const Dataset&, int64_t) const override { return std::nullopt; }

  double loss(const Split&, int64_t, std::span<const double> values) const override {
    return values[kRowLoss];
  }

  Named<double> metrics(const Split&, const Estimates& estimates, Rows rows) const override {
    const auto mean = [&](Column column) {
      double sum = 0;
      for (const int64_t row : rows) sum += estimates.values[row][column];
      return sum / static_cast<double>(rows.size());
    };
    return {{"loss", mean(kRowLoss)},
            {"mrr", mean(kReciprocalRank)},
            {"recall_at_1", mean(kIsFirst)},
            {"recall_at_10", mean(kIsInTen)}};
  }

  std::optional<Mistake> mistake(const Split&, const Estimates& estimates,
                                 int64_t row) const override {
    const std::span<const double> own = estimates.values[row];
    if (own[kIsFirst] == 1) return std::nullopt;
    return Mistake{"a pair", fmt::format("{:.0f} other texts nearer", 1 / own[kReciprocalRank] - 1),
                   1 - std::exp(-own[kRowLoss])};
  }

  Names fields() const override { return {"embedding"}; }

  Json prediction(const Dataset&, const Estimates& estimates, int64_t row) const override {
    return {{"embedding", estimates.lists[row]}};
  }

 private:
  // Each distinct positive or negative of the rows is a candidate once. A tie is lost.
  static void rank_among(Rows rows, const Dataset& data, const Matrix<float>& vectors,
                         Matrix<double>& values) {
    std::vector<std::pair<uint64_t, std::vector<float>>> candidates;
    for (std::set<uint64_t> seen; const int64_t row : rows) {
      for (auto [example, last] = data.examples_of(row); ++example < last;) {
        const uint64_t hash = data.tokens.hash(example);
        if (seen.insert(hash).second) candidates.emplace_back(hash, direction(vectors[example]));
      }
    }
    const Relatives relatives(data, rows);
    parallel_for(std::ssize(rows), [&](int64_t i) {
      const int64_t first = data.examples_of(rows[i]).first;
      const std::vector<float> anchor = direction(vectors[first]);
      const std::set<uint64_t>& kin = relatives.of(data.tokens.hash(first));
      std::vector<double> logits{kScale * dot(anchor, direction(vectors[first + 1]))};
      for (const auto& [hash, vector] : candidates) {
        if (!kin.contains(hash)) logits.push_back(kScale * dot(anchor, vector));
      }
      const auto rank = static_cast<double>(
          std::ranges::count_if(logits, [&](double x) { return x >= logits[0]; }));
      std::ranges::copy(std::array<double, kColumns>{log_sum_exp(logits) - logits[0], 1 / rank,
                                                     rank == 1 ? 1.0 : 0.0, rank <= 10 ? 1.0 : 0.0},
                        values[rows[i]].begin());
    });
  }
};

}  // namespace

const TaskInfo kEmbed{.name = "embed",
                      .form = Form::kMatches,
                      .compares_rows = true,
                      .head = HeadKind::kEmbedding,
                      .architecture = "",
                      .pipeline = "sentence-similarity",
                      .library = "sentence-transformers",
                      .metrics = {kLossMetric, {"mrr"}, {"recall_at_1"}, {"recall_at_10"}},
                      .best_by = "mrr",
                      .flags = {"--pooling"},
                      .make = make<Embed>};

}  // namespace octavo
