#include "job/job.h"

#include "base/strings.h"
#include "job/new_rows.h"
#include "job/weight_rules.h"
#include "models/module_head.h"
#include "tasks/head.h"
#include "tasks/head_metadata.h"

namespace octavo {
namespace {

void check_custom(const Settings& settings, const TaskInfo& task) {
  const Custom& custom = settings.custom;
  if (!custom.head && !custom.loss) return;
  if (custom.name.empty()) throw Error("a custom head or loss needs a name\nset Custom::name");
  if (!task.is_of_whole_texts()) {
    throw InputError("a custom head or loss does not apply to the task {}\nuse `octavo train`",
                     task.name);
  }
  if (custom.head && (!settings.pooling.empty() || settings.head_dropout)) {
    throw InputError("--pooling and --head-dropout do not apply to a custom head\nleave them out");
  }
  if (custom.loss && settings.label_smoothing > 0) {
    throw InputError("--label-smoothing does not apply to a custom loss\nleave it out");
  }
}

void check_module(const Settings& settings) {
  for (const auto& [is_given, flag] : {std::pair(!settings.pooling.empty(), "--pooling"),
                                       {settings.head_dropout.has_value(), "--head-dropout"},
                                       {settings.custom.head != nullptr, "a custom head"}}) {
    if (is_given) {
      throw InputError("{} does not apply to a PyTorch module\nleave it out, and change the module",
                       flag);
    }
  }
}

ModelSpec specify_model(const Settings& settings, const Corpus& corpus,
                        const std::shared_ptr<const Pretrained>& base, const Events& events) {
  const TaskSpec& task = corpus.task->spec();
  check_custom(settings, *task.info);
  if (base->config.head.module) check_module(settings);
  const HeadMetadata earlier = HeadMetadata::read_for(*base, *task.info);
  const Pooling pooling =
      settings.pooling.empty() ? earlier.pooling : parse_pooling(settings.pooling);
  ModelConfig config =
      with_head(base->config, task, pooling, settings.custom.head, earlier.normalises);
  config.adapters = adapters_for(settings, config);
  config.window = corpus.truncation.window();
  if (settings.dropout) config.dropout.set_all(static_cast<float>(*settings.dropout));
  if (settings.head_dropout) config.dropout.set_heads(static_cast<float>(*settings.head_dropout));
  return {.base = base,
          .pooling = pooling,
          .custom_head = settings.custom.head ? settings.custom.name : "",
          .config = config,
          .parameters = parameters_for(settings, config),
          .loss = ask_for_loss(settings, corpus, config, events)};
}

// Such as log_loss, mean_squared_error or mcrmse.
bool names_an_error(std::string_view metric) {
  const std::string words = ascii_lower(metric) + "_";
  return !words.starts_with("neg") &&
         std::ranges::any_of(std::array{"loss_", "error_", "mse_", "msle_", "mae_", "mape_"},
                             [&](const char* end) { return words.find(end) != words.npos; });
}

StepOrder order_of(const Settings& settings, const Corpus& corpus) {
  return {corpus.train->data.tokens.lengths(), settings.batch_size, settings.seed, corpus.sampler,
          corpus.groups};
}

}  // namespace

std::shared_ptr<const Pretrained> open_base(const Settings& settings, const Events& events) {
  const TokenizerOptions options{settings.normalize_tweets, settings.is_version_1(),
                                 settings.add_tokens};
  return std::make_shared<const Pretrained>(settings.model, options, events);
}

Job make_job(const Settings& settings, const DataFiles& files, const Events& events) {
  const auto base = open_base(settings, events);
  return make_job(settings, base, read_corpus(settings, files, *base, events), events);
}

Job make_job(const Settings& settings, const std::shared_ptr<const Pretrained>& base,
             const Corpus& corpus, const Events& events) {
  const ModelSpec model = specify_model(settings, corpus, base, events);
  if (std::ranges::all_of(model.parameters.values(), &WeightRule::is_frozen, &Parameter::rule)) {
    throw InputError(
        "the module has no weight to train\nset requires_grad on some that forward uses");
  }
  check_new_rows(settings, model);
  const int64_t steps_per_epoch = order_of(settings, corpus).steps_per_epoch();
  return {settings, corpus, model, make_schedule(settings, model.config, steps_per_epoch, events)};
}

StepOrder Job::order() const { return order_of(settings, corpus); }

std::vector<Course> Job::courses() const {
  if (!corpus.folds) return {{order(), schedule.steps}};
  std::vector<Course> all;
  Corpus other = corpus;
  for (int fold = 0; fold < corpus.folds->count; ++fold) {
    other.sampler = corpus.sampler_of(fold);
    const StepOrder own = order_of(settings, other);
    all.push_back(
        {own, make_schedule(settings, model.config, own.steps_per_epoch(), Events()).steps});
  }
  return all;
}

MetricInfo Job::best_by(const std::optional<Scores>& scores) const {
  const TaskInfo& task = *corpus.task->spec().info;
  std::string_view name = settings.best_by.empty() ? task.best_by : settings.best_by;
  if (settings.best_by.empty() && !settings.caller.metric.empty()) {
    name =
        scores && !scores->values.empty() ? scores->values.begin()->first : settings.caller.metric;
  }
  const MetricInfo* known = task.metric(name);
  return known != nullptr ? *known : MetricInfo{name, names_an_error(name)};
}

}  // namespace octavo
