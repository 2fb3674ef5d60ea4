#include <cstdlib>

#include "base/system.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "cli/watchdog.h"
#include "job/group_paths.h"
#include "report/console.h"
#include "report/event_log.h"
#include "report/pages.h"
#include "report/tracker.h"
#include "runtime/launcher.h"
#include "train/train.h"

namespace octavo {
namespace {

// For an observer whose failure is no reason to end a run.
template <class Writer>
Observer at_no_risk(const std::string& what, const Events& events) {
  return [what, &events, writer = std::make_shared<Writer>()](const Event& event) mutable {
    try {
      if (writer) (*writer)(event);
    } catch (const std::exception& error) {
      writer.reset();
      events.note(fmt::format("{} is no longer kept up: {}", what, error.what()));
    }
  };
}

// Gives each run an observer of its own, which hears it as if it were the only one: first what led
// up to it, and then its own events.
class ForEachRun {
 public:
  explicit ForEachRun(std::function<Observer()> make) : make_(std::move(make)), only_(make_()) {}

  void operator()(const Event& event) {
    if (event.is<event::Runs>()) only_ = nullptr;
    if (only_) {
      if (event.is<event::Command, event::Data, event::Task, event::Note>()) {
        prelude_.push_back(event);
      }
      return only_(event);
    }
    if (event.is<event::TurnEnd>()) return static_cast<void>(observers_.erase(event.run));
    if (event.run.empty()) return;
    const auto [own, is_new] = observers_.try_emplace(event.run);
    if (is_new) {
      own->second = make_();
      for (const Event& earlier : prelude_) {
        if (earlier.run.empty() || earlier.run == *fs::path(event.run).begin()) {
          own->second({earlier.body, earlier.time});
        }
      }
    }
    own->second({event.body, event.time});
  }

 private:
  std::function<Observer()> make_;
  Observer only_;  // Until there turn out to be several.
  std::vector<Event> prelude_;
  std::map<std::string, Observer> observers_;
};

template <class Writer, class... Arguments>
Observer writer(const Arguments&... arguments) {
  return [own = std::make_shared<Writer>(arguments...)](const Event& event) { (*own)(event); };
}

// Writes the comparison of folds, or the ranking of trials, as their report.
struct GroupReport {
  void operator()(const Event& event) const {
    if (const auto* sweep = event.as<event::SweepEnd>();
        sweep != nullptr && sweep->summary.whole.model) {
      const fs::path folder = *sweep->summary.whole.model;
      write_file(folder / "report.html", sweep_page(sweep->summary, folder));
    }
    const auto* end = event.as<event::FoldsEnd>();
    if (end == nullptr || !end->summary.whole.model) return;
    const fs::path folder = *end->summary.whole.model;
    std::vector<History> runs;
    for (int fold = 0; fold < std::ssize(end->summary.folds); ++fold) {
      if (end->summary.is_done(fold)) runs.push_back(History::read(fold_folder(folder, fold)));
    }
    write_file(folder / "report.html", folds_page(end->summary, runs));
  }
};

}  // namespace

void train_and_print(const TrainOptions& options, const FrontOptions& front, Events& events,
                     const std::function<void()>& introduce) {
  stop_at_signals(events);
  Watchdog watchdog(events, options.step_timeout,
                    options.time_limit ? options.time_limit : options.finish_in);
  if (front.track == "wandb") {
    events.observe(ForEachRun([&] { return writer<Tracker>(events, front.run_name); }));
  }
  // After those that must hear of a failure, since it may throw.
  events.observe(until_following(ForEachRun([] { return writer<EventLog>(); })));
  events.observe(ForEachRun([&] { return at_no_risk<TensorBoard>("tensorboard/", events); }));
  events.observe(ForEachRun([&] { return at_no_risk<LiveReport>("report.html", events); }));
  events.observe(at_no_risk<GroupReport>("report.html", events));
  Json of_group;
  events.observe([&](const Event& event) {
    if (const auto* end = event.as<event::FoldsEnd>()) of_group = end->summary;
    if (const auto* end = event.as<event::SweepEnd>()) of_group = end->summary;
  });

  // A launcher joins the hosts' outputs, so only one prints. Python needs its own host's.
  bool prints = true;
  events.observe([&](const Event& event) {
    if (!event.is<event::Following>()) return;
    prints = environment("OCTAVO_PARENT").has_value();
    watchdog.leave_summary_out();
  });
  const auto conclude = [&](const RunSummary& summary) {
    if (prints) print_result(to_line(of_group.is_null() ? Json(summary) : of_group));
    watchdog.leave_summary_out();
    leave_launcher();
  };

  introduce();
  try {
    conclude(train(options, events));
  } catch (const Stopped& stopped) {
    conclude(stopped.summary());
    std::_Exit(kStopped);
  } catch (const Interrupted&) {
    if (prints) Console::interject(kStoppedBeforeTraining);
    leave_launcher();
    std::_Exit(kStopped);
  }
}

}  // namespace octavo
