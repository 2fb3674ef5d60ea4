// Flags to options, options to calls, and exceptions to an exit status.
#include "cli/program.h"

#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <iostream>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "cli/watchdog.h"
#include "doctor/doctor.h"
#include "export/export.h"
#include "export/push.h"
#include "job/inspect.h"
#include "plan/plan.h"
#include "predict/inference.h"
#include "report/event_log.h"
#include "report/narrator.h"
#include "report/words.h"
#include "runtime/hardware.h"
#include "train/blend.h"

namespace octavo {
namespace {

using Words = std::vector<std::string>;

// A file opened in the place of a closed stream would receive what is printed.
void fill_closed_streams() {
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

template <class Work>
auto or_fail(const Work& work) try {
  return work();
} catch (const InputError& error) {
  fail(error.what(), kWrongInput);
} catch (const OutOfDeviceMemory& error) {
  fail(error.what() + std::string(kCureForMemory), kFailed);
} catch (const std::exception& error) {
  fail(error.what(), kFailed);
}

// False if the help or the version was asked for, and has been printed.
bool parse(CLI::App& app, Words words, std::string_view usage) try {
  std::ranges::reverse(words);
  app.parse(words);
  return true;
} catch (const CLI::Success& help) {
  app.exit(help);
  return false;
} catch (const CLI::ParseError& error) {
  throw InputError("{}\nsee `{} --help`", error.what(), usage);
}

// Without what only says where the run goes, and how it is followed.
Words words_of_job(Arguments arguments, const SettingList& settings) {
  std::erase_if(arguments, [&](const Argument& argument) {
    const auto setting = std::ranges::find(settings, "--" + argument.name, &Setting::flag);
    return setting != settings.end() && setting->is_incidental;
  });
  return to_words(arguments);
}

class Commands {
 public:
  Commands(const std::string& name, const Custom& custom, Events& events)
      : events_(events), app_("Fine-tunes Hugging Face encoders.", name) {
    app_.set_version_flag("--version", "octavo " OCTAVO_VERSION);
    app_.require_subcommand(0, 1);
    training_.custom = planning_.custom = inference_.custom = exporting_.custom = custom;
    training_.caller = planning_.caller = find_caller();
    add_model_commands();
    add_sharing_commands();
    add_other_commands();
    add_examples(app_);
    events_.observe(until_following(std::ref(narrator_)));
  }

  ExitStatus run(const Words& typed) {
    if (typed.empty()) {
      std::cerr << app_.help();
      return kWrongInput;
    }
    if (typed[0].starts_with('-')) return parse(app_, typed, app_.get_name()) ? kWrongInput : kDone;
    const CLI::App& command = find_command(typed[0]);
    const Arguments arguments = resolve_arguments(command, std::span(typed).subspan(1), notes_);
    job_words_ =
        concat({{app_.get_name(), typed[0]}, words_of_job(arguments, settings_of(training_))});
    parse(app_, concat({{typed[0]}, to_words(arguments)}), app_.get_name() + " " + typed[0]);
    return kDone;
  }

 private:
  const CLI::App& find_command(const std::string& name) const {
    Words names;
    for (const CLI::App* command : app_.get_subcommands({})) {
      if (command->get_name() == name) return *command;
      if (!command->get_group().empty()) names.push_back(command->get_name());
    }
    throw InputError("{} is not a command\n{}see `{} --help`", quote(name), suggestion(name, names),
                     app_.get_name());
  }

  CLI::App& add(const std::string& name, const std::string& description,
                std::function<void()> act) {
    return *app_.add_subcommand(name, description)->callback([this, name, act = std::move(act)] {
      set_progress_style(front_.progress);
      if (!front_.events.empty()) events_.observe(until_following(event_stream(front_.events)));
      // These two may write to /dev/stdout by that name.
      if (name != "predict" && name != "report") reserve_standard_output();
      if (name != "train") tell_notes();
      act();
    });
  }

  void tell_notes() const {
    for (const std::string& note : notes_) events_.note(note);
  }

  void add_json_flag(CLI::App& command) {
    command.add_flag("--json", as_json_, "Print one JSON object");
  }

  SettingList settings_of(TrainOptions& options) {
    return concat({options.settings(), front_.tracking_settings(), front_.settings()});
  }

  void add_model_commands() {
    CLI::App& train = add("train", "Fine-tune a model to classify, score or answer", [this] {
      train_and_print(training_, front_, events_, [this] {
        std::error_code gone;
        events_.emit(event::Command{job_words_, fs::current_path(gone), OCTAVO_VERSION});
        tell_notes();
      });
    });
    add_flags(train, settings_of(training_));

    CLI::App& scoring = add("evaluate", "Print a model's metrics on a file, as JSON", [this] {
      const Watchdog watchdog(events_, inference_.step_timeout);
      print_result(to_line(evaluate(inference_, events_)));
    });
    add_flags(scoring,
              concat({inference_.settings(), inference_.scoring_settings(), front_.settings()}));

    CLI::App& predicting = add("predict", "Write a prediction for each row of a file", [this] {
      const Watchdog watchdog(events_, inference_.step_timeout);
      predict(inference_, events_);
    });
    add_flags(predicting,
              concat({inference_.settings(), inference_.output_settings(), front_.settings()}));

    CLI::App& serving =
        add("serve", "For Python's octavo.Model", [this] { serve(inference_, events_); });
    add_flags(*serving.group(""), concat({inference_.loading_settings(), front_.settings()}));

    CLI::App& planning =
        add("plan", "Tell what training would take, on a TPU too, without one", [this] {
          const Watchdog watchdog(events_, planning_.step_timeout);
          const Json planned = plan(planning_, events_);
          print_result(as_json_ ? to_line(planned) : plan_in_words(planned));
        });
    add_flags(planning, concat({settings_of(planning_), planning_.plan_settings()}));
    planning.get_option("--out")->required(false)->description(
        "Ignored, so that train's flags work");
    add_json_flag(planning);

    CLI::App& inspecting =
        add("inspect", "Show how a file is read, and what is doubtful in it", [this] {
          const Json report = inspect(training_, events_);
          narrator_.clear();
          print_result(as_json_ ? to_line(report) : inspection_in_words(report));
        });
    add_paths(inspecting, "FILE", training_.train, kDataFormats);
    add_flags(inspecting, concat({model_setting(training_.model), training_.tokenizer_settings(),
                                  training_.input_settings(), front_.settings()}));
    inspecting.get_option("--model")->required(false)->description(
        "Its tokenizer gives the lengths [default: none]");
    add_json_flag(inspecting);
  }

  void add_sharing_commands() {
    CLI::App& exporting = add("export", "Write a model for ONNX Runtime, and check it there",
                              [this] { print_result(to_line(export_onnx(exporting_, events_))); });
    add_flags(exporting, concat({exporting_.export_settings(), front_.settings()}));

    CLI::App& pushing = add("push", "Upload a model to the Hub, privately by default",
                            [this] { print_result(to_line(push(pushing_, events_))); });
    add_flags(pushing, concat({pushing_.settings(), front_.settings()}));
  }

  void add_other_commands() {
    CLI::App& blending = add("blend", "Mix runs of folds, with weights fitted out of fold",
                             [this] { print_result(to_line(blend(blending_, events_))); });
    add_paths(blending, "RUN", blending_.runs,
              "The --out folder of folds, or of a sweep with folds; it may repeat");
    add_flags(blending, concat({blending_.settings(), front_.settings()}));

    CLI::App& report = add("report", "Write a run's report, or compare runs, as one HTML page",
                           [this] { write_report(runs_, page_); });
    add_paths(report, "RUN", runs_, "The --out folder of a run; it may repeat");
    add_flags(report,
              under("Options", {{.flag = "--out",
                                 .option = &page_,
                                 .value = value::path("FILE"),
                                 .help = "The page",
                                 .usual = "RUN/report.html, or for several comparison.html"}}));

    CLI::App& cache = add("cache", "List or clear the caches of tokens and programs",
                          [this] { manage_cache(action_ == "clear", as_json_); });
    cache.add_option("action", action_, "[default: list]")->check(CLI::IsMember({"list", "clear"}));
    add_json_flag(cache);

    add_flags(add("tokenize", "Turn JSON strings, one a line, into ids and offsets",
                  [this] { tokenize_lines(training_.model, events_); }),
              model_setting(training_.model));

    CLI::App& devices = add("devices", "Show what a run would use, and why",
                            [this] { print_devices(training_.devices, as_json_); });
    add_flags(devices, device_settings(training_.devices));
    add_json_flag(devices);

    CLI::App& doctor = add("doctor", "Try a small job on the devices, and print a report", [this] {
      const Watchdog watchdog(events_, training_.step_timeout);
      const auto print = [&](const std::string& line) {
        narrator_.clear();
        print_result(line);
      };
      if (!octavo::doctor(training_.devices, events_, print)) fail("a check has failed", kFailed);
    });
    add_flags(doctor, without(training_.compute_settings(),
                              {"--hosts", "--compile-cache", "--micro-batch-tokens", "--layers"}));

    add("completion", "Print a script that completes commands and flags in a shell",
        [this] { print_result(completion_script(shell_, app_.get_name(), describe_flags(app_))); })
        .add_option("shell", shell_)
        ->required()
        ->check(CLI::IsMember({"bash", "zsh"}));

    add("flags", "Print every command's flags, as JSON",
        [this] { print_result(to_line(describe_flags(app_))); });
  }

  Events& events_;
  CLI::App app_;
  Narrator narrator_;
  Words notes_, job_words_;

  // The one command that runs fills those that it needs.
  TrainOptions training_;
  PlanOptions planning_;
  PredictOptions inference_;
  BlendOptions blending_;
  ExportOptions exporting_;
  PushOptions pushing_;
  FrontOptions front_;
  bool as_json_ = false;
  Paths runs_;
  fs::path page_;
  std::string action_ = "list", shell_;
};

}  // namespace

int run_program(int argc, char** argv, const Custom& custom) {
  fill_closed_streams();
  end_with_parent();
  static Events events;  // A signal may come at any time.
  const std::string name = custom.name.empty() ? "octavo" : argv[0];
  return or_fail([&] { return Commands(name, custom, events).run({argv + 1, argv + argc}); });
}

TrainOptions parse_train_flags(int argc, char** argv) {
  return or_fail([&] {
    TrainOptions options;
    FrontOptions front;
    CLI::App app("", argv[0]);
    add_flags(app, concat({options.settings(), front.settings()}));
    app.remove_option(app.get_option("--events"));
    Words notes;
    const Arguments arguments = resolve_arguments(app, Words(argv + 1, argv + argc), notes);
    if (!parse(app, to_words(arguments), argv[0])) std::exit(kDone);
    set_progress_style(front.progress);
    for (const std::string& note : notes) Events(as_json(narrator())).note(note);
    return options;
  });
}

bool detail::use_home(const char* folder) { return set_home_folder(folder); }

Listener narrator() {
  return as_types([told = std::make_shared<Narrator>()](const Event& event) { (*told)(event); });
}

}  // namespace octavo
