#include "report/history.h"

#include <algorithm>

#include "base/error.h"
#include "report/event_log.h"

namespace octavo {

History History::read(const fs::path& folder) {
  const fs::path log = folder / "events.jsonl";
  History history;
  try {
    if (fs::exists(log)) read_log(log, std::ref(history));
  } catch (const Json::exception&) {
    throw InputError("{} is damaged\nput back the file that the run wrote", log.string());
  }
  if (history.start.is_null()) {
    throw InputError("{} holds no run that has started\ngive the --out folder of `octavo train`",
                     folder.string());
  }
  history.name = fs::weakly_canonical(fs::absolute(folder) / ".").filename();
  return history;
}

void History::operator()(const Json& event) {
  const std::string kind = event.at("event");
  time = event.at("time");
  if (kind == "step") {
    step = event.at("step");
    examples += event.at("examples").get<double>();
    last_step_at_ = time;
    loss.add(event.at("step"), event.at("loss"));
    learning_rate.add(event.at("step"), event.at("learning_rate"));
    if (const auto norm = member<double>(event, "grad_norm")) {
      grad_norm.add(event.at("step"), *norm);
    }
  } else if (kind == "evaluation") {
    add_evaluation(event);
  } else if (kind == "mistakes") {
    mistakes = event;
  } else if (kind == "command") {
    command = event;
    notes.clear();
  } else if (kind == "devices") {
    devices = event;
  } else if (kind == "note") {
    notes.push_back(event.at("text"));
  } else if (kind == "start") {
    earlier_seconds_ = seconds();
    told_seconds_ = Json::object();
    told_at_ = last_step_at_ = time;
    start = event;
    end = nullptr;
  } else if (kind == "timing" || kind == "end") {
    told_seconds_ = event.value("seconds", told_seconds_);
    told_at_ = time;
    if (kind == "end") end = event;
  }
}

void History::add_evaluation(const Json& event) {
  if (event.at("best")) best = event;
  for (const auto& [metric, value] : metrics_in(event.at("valid"))) {
    auto entry = std::ranges::find(valid, metric, [](const auto& at) { return at.first; });
    if (entry == valid.end()) entry = valid.insert(entry, {metric, {}});
    entry->second.add(event.at("step"), value);
  }
}

Json History::seconds() const {
  Json total = earlier_seconds_;
  const auto add = [&](const std::string& part, double more) {
    total[part] = total.value(part, 0.0) + more;
  };
  for (const auto& part : told_seconds_.items()) add(part.key(), part.value());
  if (last_step_at_ > told_at_) add("training", last_step_at_ - told_at_);
  return total;
}

double History::total_seconds() const {
  double total = 0;
  for (const double part : seconds()) total += part;
  return total;
}

std::vector<std::pair<std::string, double>> metrics_in(const Json& scores) {
  std::vector<std::pair<std::string, double>> metrics;
  for (const auto& item : scores.items()) {
    if (item.value().is_number() && item.key() != "count") {
      metrics.emplace_back(item.key(), item.value());
    }
  }
  return metrics;
}

}  // namespace octavo
