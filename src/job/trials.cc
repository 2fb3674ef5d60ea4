#include "job/trials.h"

#include <cmath>

#include "job/group_paths.h"
#include "job/identity.h"

namespace octavo {
namespace {

struct Axis {
  std::string flag;
  Names values;
};

Setting swept_setting(TrainOptions& options, const std::string& flag) {
  Names names;
  for (const Setting& setting : options.settings()) {
    if (!setting.is_sweepable) continue;
    if (setting.flag == flag) return setting;
    names.push_back(setting.flag.substr(2));
  }
  throw InputError("--sweep cannot vary {}\nchoose among {}", quote(flag.substr(2)),
                   fmt::join(names, ", "));
}

Axis parse_axis(const std::string& text) {
  const size_t equals = text.find('=');
  Axis axis{"--" + std::string(trim(text.substr(0, equals)))};
  std::ranges::replace(axis.flag, '_', '-');
  if (equals != text.npos) axis.values = split_at(text.substr(equals + 1), ",");
  if (axis.values.empty()) {
    throw InputError("--sweep {} has no values\nwrite it as in --sweep learning-rate=2e-5,5e-5",
                     quote(text));
  }
  return axis;
}

Trial with_value(Trial trial, const std::string& flag, const std::string& value) {
  const Setting setting = swept_setting(trial.options, flag);
  if (trial.swept.contains(setting.key())) {
    throw InputError("--sweep varies {} twice\ngive all its values in one list", flag);
  }
  if (const std::string complaint = setting.assign(value); !complaint.empty()) {
    throw InputError("--sweep of {}: {}", flag, complaint);
  }
  trial.swept[setting.key()] = setting.json();
  return trial;
}

std::shared_ptr<const Pretrained> base_of(const Settings& settings, const std::vector<Job>& earlier,
                                          const Events& events) {
  for (const Job& job : earlier) {
    if (job.settings.model == settings.model &&
        job.settings.normalize_tweets == settings.normalize_tweets) {
      return job.model.base;
    }
  }
  return open_base(settings, events);
}

void require_distinct(const std::vector<Trial>& trials, const std::vector<Job>& jobs) {
  std::map<std::string, size_t> seen;
  for (size_t i = 0; i < jobs.size(); ++i) {
    const size_t first = seen.emplace(to_line(recorded_settings(jobs[i])), i).first->second;
    if (first == i) continue;
    throw InputError(
        "the trials {} and {} come to the same run\n"
        "take out one value, or the flag that overrides it, as --max-steps does --epochs",
        to_line(trials[first].swept), to_line(trials[i].swept));
  }
}

}  // namespace

std::vector<Trial> trials_of(const TrainOptions& options) {
  std::vector<Trial> trials{{.options = options}};
  if (options.sweep.empty()) return trials;
  trials[0].options.sweep.clear();
  for (const std::string& text : options.sweep) {
    const Axis axis = parse_axis(text);
    if (trials.size() * axis.values.size() > Trial::kMost) {
      throw InputError("the sweep has more than {} trials\ngive fewer values", Trial::kMost);
    }
    for (const Trial& trial : std::exchange(trials, {})) {
      for (const std::string& value : axis.values) {
        trials.push_back(with_value(trial, axis.flag, value));
      }
    }
  }
  for (int index = 0; Trial & trial : trials) {
    trial.options.out = trial_folder(options.out, index++);
    trial.name = trial.options.out.filename();
  }
  return trials;
}

void refuse_idle_flags(const TrainOptions& options) {
  // For each flag: whether any trial gives it, and whether any has what it applies to.
  std::map<std::pair<std::string, std::string>, std::pair<bool, bool>> flags;
  for (const Trial& trial : trials_of(options)) {
    const RecipeOptions& own = trial.options;
    const auto count = [&](const char* flag, bool is_given, const char* needed, bool is_there) {
      flags[{flag, needed}].first |= is_given;
      flags[{flag, needed}].second |= is_there;
    };
    const bool is_adversarial = own.is_adversarial(), has_teacher = !own.teacher.empty();
    count("--adversarial-size", own.adversarial_size.has_value(), "--adversarial", is_adversarial);
    count("--adversarial-start", own.adversarial_start.has_value(), "--adversarial",
          is_adversarial);
    count("--lora-alpha", own.lora_alpha.has_value(), "--lora", own.lora > 0);
    count("--lora-dropout", own.lora_dropout > 0, "--lora", own.lora > 0);
    count("--lora-targets", !own.lora_targets.empty(), "--lora", own.lora > 0);
    count("--focal-gamma", own.focal_gamma.has_value(), "--loss focal", own.loss == "focal");
    count("--huber-delta", own.huber_delta.has_value(), "--loss huber", own.loss == "huber");
    count("--teacher-temperature", own.teacher_temperature.has_value(), "--teacher", has_teacher);
    count("--teacher-weight", own.teacher_weight.has_value(), "--teacher", has_teacher);
  }
  for (const auto& [names, state] : flags) {
    if (!state.first || state.second) continue;
    throw InputError("{} applies to {}\npass that too, or leave it out", names.first, names.second);
  }
}

std::vector<Job> make_jobs(const std::vector<Trial>& trials, int devices, DataFiles files,
                           const Events& events) {
  files.train.share_readings();
  if (files.valid) files.valid->share_readings();
  if (files.test) files.test->share_readings();
  const Events quiet([&](const Event& event) {
    if (!event.is<event::Note>()) events.emit(event.body);
  });
  std::vector<Job> jobs;
  for (const Trial& trial : trials) {
    const Events own(events, trial.name);
    try {
      const Settings settings(trial.options, devices);
      const auto base = base_of(settings, jobs, events);
      // The notes on its schedule come when its runs do.
      jobs.push_back(make_job(settings, base, read_corpus(settings, files, *base, own), quiet));
    } catch (const InputError& error) {
      if (jobs.empty()) throw;
      throw InputError("with {}: {}", to_line(trial.swept), error.what());
    }
    if (!trial.name.empty()) own.emit(event::TurnEnd());
  }
  require_distinct(trials, jobs);
  return jobs;
}

std::set<int> wanted_folds(const Job& job) {
  const int count = job.corpus.folds ? job.corpus.folds->count : 1;
  const Names items = split_at(job.settings.only_folds, ",");
  std::set<int> wanted;
  for (int fold = 0; fold < count && items.empty(); ++fold) wanted.insert(fold);
  for (const std::string& item : items) {
    const double number = parse_number(item).value_or(0);
    if (number < 1 || number > count || number != std::floor(number)) {
      throw InputError("--only-folds has {}, which is not a fold\ngive numbers from 1 to {}",
                       quote(item), count);
    }
    wanted.insert(static_cast<int>(number) - 1);
  }
  return wanted;
}

}  // namespace octavo
