// Flags to options, options to calls, and exceptions to an exit status.
#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <iostream>

#include "cli/commands.h"
#include "cli/exit.h"
#include "cli/flags.h"
#include "cli/signals.h"
#include "cli/watchdog.h"
#include "report/event_log.h"
#include "report/inspection.h"
#include "report/narrator.h"
#include "report/plan_table.h"
#include "train/inference.h"
#include "train/inspect.h"
#include "train/plan.h"
#include "train/train.h"

namespace octavo {
namespace {

// A file opened in the place of a closed stream would receive what is printed.
void fill_closed_streams() {
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

ExitStatus run(int argc, char** argv) {
  Narrator narrator;
  EventLog log;
  static Events events;  // A signal may come at any time.
  events.listen(std::ref(narrator));

  CLI::App app("Fine-tunes Hugging Face encoders.", "octavo");
  app.set_version_flag("--version", "octavo " OCTAVO_VERSION);
  app.require_subcommand(0, 1);

  TrainOptions training;
  CLI::App* command = app.add_subcommand("train", "Fine-tune a model to classify, score or answer");
  add_train_flags(*command, training);
  command->callback([&] {
    stop_at_signals(events);
    const Watchdog watchdog(events, training.step_timeout, training.time_limit);
    events.listen(std::ref(log));  // Last, since it may throw.
    try {
      print_result(to_line(train(training, events)));
    } catch (const Stopped& stopped) {
      print_result(to_line(stopped.summary()));
      std::_Exit(kStopped);
    }
  });

  InferenceOptions inference;
  command = app.add_subcommand("evaluate", "Print a model's metrics on a file, as JSON");
  add_evaluate_flags(*command, inference);
  command->callback([&] {
    const Watchdog watchdog(events, inference.step_timeout);
    print_result(to_line(evaluate(inference, events)));
  });

  PredictOptions prediction;
  command = app.add_subcommand("predict", "Write a prediction for each row of a file");
  add_predict_flags(*command, prediction);
  command->callback([&] {
    const Watchdog watchdog(events, prediction.step_timeout);
    predict(prediction, events);
  });

  PlanOptions planning;
  bool as_json = false;
  command = app.add_subcommand("plan", "Tell what training would take, on a TPU too, without one");
  add_plan_flags(*command, planning);
  command->add_flag("--json", as_json, "Print one JSON object");
  command->callback([&] {
    const Watchdog watchdog(events, planning.step_timeout);
    const Json planned = plan(planning, events);
    print_result(as_json ? to_line(planned) : plan_in_words(planned));
  });

  TrainOptions inspection;
  command = app.add_subcommand("inspect", "Show how a file is read, and what is doubtful in it");
  add_inspect_flags(*command, inspection);
  command->add_flag("--json", as_json, "Print one JSON object");
  command->callback([&] {
    const Json report = inspect(inspection, events);
    narrator.clear();
    print_result(as_json ? to_line(report) : inspection_in_words(report));
  });

  std::string action = "list";
  command = app.add_subcommand("cache", "List or clear the caches of tokens and programs");
  command->add_option("action", action, "[default: list]")->check(CLI::IsMember({"list", "clear"}));
  command->add_flag("--json", as_json, "Print one JSON object");
  command->callback([&] { manage_cache(action == "clear", as_json); });

  std::string model;
  command = app.add_subcommand("tokenize", "Turn JSON strings, one a line, into ids and offsets");
  add_model_flag(*command, model);
  command->callback([&] { tokenize_lines(model, events); });

  DeviceOptions devices;
  command = app.add_subcommand("devices", "Show what a run would use, and why");
  add_device_flags(*command, devices);
  command->add_flag("--json", as_json, "Print one JSON object");
  command->callback([&] { print_devices(devices, as_json); });

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    app.exit(help);
    return kDone;
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    throw InputError("{}\nsee `octavo {}--help`", error.what(),
                     chosen.empty() ? "" : chosen[0]->get_name() + " ");
  }
  if (!app.get_subcommands().empty()) return kDone;
  std::cerr << app.help();
  return kWrongInput;
}

}  // namespace
}  // namespace octavo

int main(int argc, char** argv) {
  using namespace octavo;
  fill_closed_streams();
  try {
    return run(argc, argv);
  } catch (const InputError& error) {
    fail(error.what(), kWrongInput);
  } catch (const OutOfDeviceMemory& error) {
    fail(std::string(error.what()) + "\npass a smaller --micro-batch-tokens or --max-length",
         kFailed);
  } catch (const std::exception& error) {
    fail(error.what(), kFailed);
  }
}
