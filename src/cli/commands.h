// The commands that are not one call into the library.
#pragma once

#include "cli/output.h"
#include "job/options.h"

namespace octavo {

constexpr const char* kCureForMemory = "\npass a smaller --micro-batch-tokens or --max-length";

// How the program is told things and tells of them. No result depends on these.
struct FrontOptions {
  Paths configs;  // Only to declare the flag: resolve_arguments has read them already.
  std::string progress = "auto";
  fs::path events;

  SettingList settings() {
    return under("Settings and progress",
                 {{.flag = "--config",
                   .option = &configs,
                   .value = value::path("FILE"),
                   .help = "Flags and their values in JSON or YAML; those given here override it",
                   .usual = "none"},
                  {.flag = "--progress",
                   .option = &progress,
                   .value = value::one_of({"auto", "bar", "lines", "json", "off", "quiet"}),
                   .help = "With auto, a bar in a terminal and lines in a log; with quiet, only "
                           "warnings and errors",
                   .is_incidental = true},
                  {.flag = "--events",
                   .option = &events,
                   .value = value::path("FILE"),
                   .help = "Append every event there, as JSON Lines",
                   .usual = "none",
                   .is_incidental = true}});
  }

  std::string track = "none", run_name;

  SettingList tracking_settings() {
    return under("Run",
                 {{.flag = "--track",
                   .option = &track,
                   .value = value::one_of({"none", "wandb"}),
                   .help = "A tracker beside TensorBoard's files, which cannot hold up the run",
                   .is_incidental = true},
                  {.flag = "--run-name",
                   .option = &run_name,
                   .value = {"NAME"},
                   .help = "The run's name in the tracker",
                   .usual = "WANDB_NAME, or else that of --out",
                   .is_incidental = true}});
  }
};

// Trains, with the listeners that write the run's folder. `introduce` emits their first events,
// and nothing may be emitted afterwards.
void train_and_print(const TrainOptions& options, const FrontOptions& front, Events& events,
                     const std::function<void()>& introduce);

// The one that $OCTAVO_CALLER describes, if any.
Caller find_caller();

// Reads a JSON string, or an array of two, from each line of standard input, and prints its ids and
// offsets. For a pair it prints the type ids too.
void tokenize_lines(const std::string& model, const Events& events);

// Loads a model, and answers the calls of the Python that has started this program.
void serve(const InferenceOptions& options, Events& events);

// For "bash" or "zsh". `described` is as `octavo flags` prints it.
std::string completion_script(std::string_view shell, const std::string& program,
                              const Json& described);

void print_devices(const DeviceOptions& options, bool as_json);

// Writes one run's report, or a comparison of several, and prints its path. `out` may be empty.
void write_report(const std::vector<fs::path>& given, fs::path out);

// Prints what the caches hold, perhaps after emptying them.
void manage_cache(bool clears, bool as_json);

}  // namespace octavo
