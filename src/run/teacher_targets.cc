#include "run/teacher_targets.h"

#include <unordered_set>

#include "base/hash.h"
#include "base/spool_cache.h"
#include "job/criterion.h"
#include "step/predictor.h"
#include "tasks/mixture.h"

namespace octavo {
namespace {

// It is the same in every reading of the files.
uint64_t key_of_row(const Dataset& data, int64_t row) {
  const Place place = data.places[row];
  return Hash::of({reinterpret_cast<const char*>(&place), sizeof place}, data.text_hashes[row]);
}

// Where each row of `own` is among those of `all`.
LargeVector<int64_t> rows_among(const Dataset& all, const Dataset& own) {
  std::unordered_map<uint64_t, int64_t> places;
  for (int64_t row = 0; row < all.rows(); ++row) places.emplace(key_of_row(all, row), row);
  LargeVector<int64_t> rows;
  for (int64_t row = 0; row < own.rows(); ++row) {
    const auto found = places.find(key_of_row(own, row));
    if (found == places.end()) {
      throw InputError("{} has changed since it was read\nrun the command again", own.name);
    }
    rows.push_back(found->second);
  }
  return rows;
}

// One of the teacher's models, with the training files in its own tokens and at its own length.
class TeacherLogits {
 public:
  // It takes all rows, so that runs which hold out different ones share its logits. But of a file
  // that is sampled it takes the sample.
  TeacherLogits(const Teacher::Member& member, const Job& job, const DataSource& source,
                const Session& session)
      : model_(member.model), config_(model_.config) {
    const Truncation truncation = choose_truncation(model_.base, source.form(), {}, model_.trained);
    config_.window = truncation.window();
    Dataset& data = split_.data = read_for(source, model_.base, truncation, session.events()).data;
    if (job.settings.max_train_rows) {
      std::vector<bool> is_wanted(data.rows());
      for (const int64_t row : rows_among(data, job.corpus.train->data)) is_wanted[row] = true;
      data = data.only(is_wanted);
    }
    rows_ = rows_among(data, job.corpus.train->data);

    // With the devices, since they decide the last bits, and a resume must get the same ones.
    const Hardware& hardware = session.hardware();
    Hash hash;
    hash.add(to_line({OCTAVO_VERSION, member.hash, config_.window, describe(hardware)}));
    for (const Spool* spool : data.tokens.spools()) {
      spool->scan([&](std::string_view block) { hash.add(block); });
    }
    key_ = hash.hex();
  }

  // Returns whether the cache has its logits.
  bool recall() {
    Stored<float> stored;
    const std::optional<Json> facts = cache_.read(key_, {&stored});
    if (!facts) return false;
    const int64_t columns = config_.head.outputs;
    logits_ = {stored.size() / columns, columns};
    for (int64_t row = 0; row < logits_.rows(); ++row) {
      std::ranges::copy(stored.values().subspan(row * columns, columns), logits_[row].begin());
    }
    return true;
  }

  void compute(Session& session) {
    logits_ = Predictor(session, config_, split_.data.tokens, CommonOptions())(model_.weights);
    Stored<float> stored;
    for (int64_t row = 0; row < logits_.rows(); ++row) stored.append(logits_[row]);
    stored.seal();
    cache_.write(key_, {&stored},
                 {{"name", fmt::format("{} on {}", model_.base.files.name(), split_.data.name)},
                  {"rows", split_.data.rows()}});
  }

  // For the job's rows, with the labels in the order of `task`. They are calibrated, and in the
  // user's units, as those of `predict` are.
  Estimates estimates_for(const TaskSpec& task) const {
    Estimates all = make_task(model_.task)->decode(split_, logits_);
    reorder_outputs(all, label_places(task, model_.task).value());
    Mixture alone;
    alone.add(all);
    return alone.mix(std::array{1.0}, rows_);
  }

 private:
  const TrainedModel& model_;
  ModelConfig config_;
  Split split_;
  LargeVector<int64_t> rows_;
  SpoolCache cache_;
  std::string key_;
  Matrix<float> logits_;
};

// Texts that the student trains on as well do not count.
std::optional<std::string> warning_on_test(const Corpus& corpus) {
  if (!corpus.teacher || !corpus.test || !corpus.test->data.is_labelled()) return std::nullopt;
  std::unordered_set<uint64_t> seen;
  for (const uint64_t text : corpus.test->data.text_hashes.values()) {
    if (corpus.teacher->has_seen(text)) seen.insert(text);
  }
  for (const uint64_t text : corpus.labelled->data.text_hashes.values()) seen.erase(text);
  if (seen.empty()) return std::nullopt;
  return fmt::format(
      "the teacher was trained on {} of --test, which flatters its scores; test on other rows",
      counted(std::ssize(seen), "text"));
}

void remark_on_leaks(const Job& job, const Events& events) {
  const Teacher& teacher = *job.corpus.teacher;
  if (const auto line = warning_on_teacher(job.corpus)) events.note(*line);
  if (!teacher.tells_its_rows() && job.corpus.valid && job.settings.valid.empty()) {
    events.note(
        "the validation rows come from --train, so their scores are too good if the teacher was "
        "trained on them; only a run of folds tells which rows it has seen");
  }
}

}  // namespace

std::shared_ptr<const Split> with_teacher_targets(const LoadedJob& job, const DataFiles& files,
                                                  Session& session) {
  const Task& task = *job.corpus.task;
  const Events& events = session.events();
  remark_on_leaks(job, events);
  const Teacher::Chosen chosen = job.corpus.teachers();
  Estimates mean;
  for (int64_t count = 0; const Teacher::Member* member : chosen.members) {
    std::optional<TeacherLogits> logits;
    const std::vector<Json> recalled = session.hosts().ask_each(
        [&] { return logits.emplace(*member, job, files.train, session).recall(); });
    const bool is_cached = std::ranges::count(recalled, Json(false)) == 0;
    events.note(fmt::format("{} the outputs of the teacher {}",
                            is_cached ? "the cache has" : "computing",
                            member->model.base.files.name()));
    if (!is_cached) logits->compute(session);
    add_to_mean(mean, count++, logits->estimates_for(task.spec()));
  }
  const auto taught = std::make_shared<Split>(*job.corpus.train);
  taught->teacher_targets =
      task.teacher_targets(taught->data, mean, temperature_of(job.settings, *task.spec().info));
  return taught;
}

std::optional<std::string> warning_on_teacher(const Corpus& corpus) {
  const Teacher::Chosen chosen = corpus.teacher ? corpus.teachers() : Teacher::Chosen();
  if (chosen.seen_rows == 0) return warning_on_test(corpus);
  return fmt::format(
      "the teacher was trained on {} of the {} for validation, which flatters the scores; validate "
      "on other rows, or train on its rows with its {} and its --group or --fold-column, if any",
      with_commas(chosen.seen_rows), counted(corpus.valid->data.rows(), "row"),
      counted(std::ssize(chosen.members), "fold"));
}

}  // namespace octavo
