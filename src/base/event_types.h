// All that the library tells of. docs/outputs.md describes the same, as JSON.
#pragma once

#include <array>
#include <variant>

#include "base/scores.h"

namespace octavo {

// What a command is doing. It lasts until the next begins.
enum class Phase {
  kStarting,
  kOpeningData,
  kReading,
  kReadingTexts,
  kAskingHub,
  kDownloading,
  kWaitingForDownload,
  kOpeningDevices,
  kTryingKernels,
  kLoadingWeights,
  kCheckingCheckpoint,
  kPlanning,
  kCompiling,
  kUploading,
  kTryingStep,
  kPreparingFolder,
  kCopyingRun,
  kTraining,
  kEvaluating,
  kScoring,
  kAskingCaller,
  kWritingPredictions,
  kExporting,
  kSavingCheckpoint,
  kWaitingForHosts,
  kSendingShare,
  kClosingDevices
};

// Where a run's time went, in seconds.
struct Timing {
  double loading = 0;    // The data and the model.
  double compiling = 0;  // Only the time for which nothing else could go on.
  double training = 0;
  double host_wait = 0;  // For the host to pack a step. It is not in `training`.
  double evaluating = 0;
  double saving = 0;
  OCTAVO_JSON_MEMBERS(loading, compiling, training, host_wait, evaluating, saving)

  double total() const { return loading + compiling + training + host_wait + evaluating + saving; }
  Timing& operator+=(const Timing& more);
};

// The choices of a StepLayout.
struct LayoutFacts {
  int64_t rows = 0, row_length = 0, micro_batches = 0;
  double token_fill = 0;
  std::string layers;  // "loop" or "unrolled".
  bool recompute = false;
  int64_t embedding_rows = 0, vocabulary = 0;
  OCTAVO_JSON_MEMBERS(rows, row_length, micro_batches, token_fill, layers, recompute,
                      embedding_rows, vocabulary)
  static constexpr bool kIsInlineInJson = true;
};

// A part of a text, in code points, that the labels or the model mark as an entity.
struct Mark {
  int32_t start = 0, end = 0;
  std::string label;
  bool is_wrong = false;  // The other side does not have it.
  OCTAVO_JSON_MEMBERS(start, end, label, is_wrong)
};

struct WrongRow {
  std::string where, text;
  std::optional<std::string> text_pair;
  std::string actual, predicted;
  double size = 0;  // The probability that the model gave it, or for a number the error.
  std::vector<Mark> actual_marks, predicted_marks;
  OCTAVO_JSON_MEMBERS(where, text, text_pair, actual, predicted, size, actual_marks,
                      predicted_marks)
};

struct Plot {
  using Point = std::array<double, 2>;

  std::string kind;     // "roc", "precision_recall", "calibration" or "predicted".
  std::string subject;  // The class or the target that it is about, if only one.
  std::vector<Point> points;
  std::optional<Point> chosen;  // Where the model's own decisions lie.
  OCTAVO_JSON_MEMBERS(kind, subject, points, chosen)
};

// One metric of a model, and what to hold it against.
struct Standing {
  std::string metric;
  std::optional<double> margin;  // Half of its interval of 95%.
  std::optional<double> prior;   // What a guess scores that reads no text.
  OCTAVO_JSON_MEMBERS(metric, margin, prior)
};

struct Bottleneck {
  std::string name;
  double share = 0;  // Of the whole time.
  std::string advice;
  OCTAVO_JSON_MEMBERS(name, share, advice)
};

enum class RunStatus { kFailed, kStopped, kDone };
enum class StopCause { kPatience, kTimeLimit, kSignal, kDivergence };

void to_json(Json& json, RunStatus status);
void from_json(const Json& json, RunStatus& status);
void to_json(Json& json, StopCause cause);
void from_json(const Json& json, StopCause& cause);

// summary.json. The watchdog knows only the members that are not optional, and the checkpoint.
struct RunSummary {
  RunStatus status = RunStatus::kFailed;
  std::optional<StopCause> stopped_by;
  std::optional<std::string> error;
  std::string platform;
  int devices = 0, hosts = 1;
  int64_t steps = 0;
  std::optional<int64_t> fitted_steps;  // Where --finish-in has put the schedule's end.
  std::optional<int64_t> examples, skipped_steps;
  std::optional<double> examples_per_second, tokens_per_second, token_fill;
  std::optional<int> compiles;
  std::optional<double> utilisation, host_wait_seconds;
  std::optional<Timing> seconds;
  std::optional<Bottleneck> bottleneck;
  double peak_rss_mb = 0;
  std::optional<std::string> checkpoint, model;
  std::optional<int64_t> model_step;
  std::optional<Scores> valid, test;
  Names warnings;
  OCTAVO_JSON_MEMBERS(status, stopped_by, error, platform, devices, hosts, steps, fitted_steps,
                      examples, skipped_steps, examples_per_second, tokens_per_second, token_fill,
                      compiles, utilisation, host_wait_seconds, seconds, bottleneck, peak_rss_mb,
                      checkpoint, model, model_step, valid, test, warnings)
  static constexpr bool kIsInlineInJson = true;
};

// The summary.json of several folds.
struct CrossValidation {  // NOLINT(bugprone-exception-escape): Json's own destructor allocates.
  // `valid` is the same as `oof`, `test` scores the folds' mean, and `model` is the whole folder.
  RunSummary whole;
  std::vector<Json> folds;  // The summary of each, or null if this command has not got one.
  // Once all are done.
  std::optional<Scores> oof;
  Json spread;                     // Of each metric: its standard deviation over the folds.
  std::vector<double> thresholds;  // For the mean of the folds' models.
  OCTAVO_JSON_MEMBERS(whole, oof, spread, thresholds, folds)
  static constexpr bool kIsInlineInJson = true;

  bool is_done(size_t fold) const {
    return member<Json>(folds[fold], "status") == Json(RunStatus::kDone);
  }
};

struct TrialResult {  // NOLINT(bugprone-exception-escape): Json's own destructor allocates.
  int trial = 0;      // From 1.
  Json settings;      // Those that are swept.
  RunStatus status = RunStatus::kStopped;
  std::optional<StopCause> stopped_by;
  std::optional<std::string> error;
  int64_t steps = 0;
  // Once it is done. With folds, `valid` is out of fold.
  std::optional<int> rank;  // From 1.
  std::optional<Scores> valid, test;
  OCTAVO_JSON_MEMBERS(trial, settings, status, stopped_by, error, steps, rank, valid, test)
};

// The summary.json of a sweep.
struct Sweep {
  RunSummary whole;  // Its scores are those of the best trial, and `model` is the whole folder.
  std::string ranked_by;
  std::optional<int> best_trial;
  std::vector<TrialResult> trials;
  OCTAVO_JSON_MEMBERS(whole, ranked_by, best_trial, trials)
  static constexpr bool kIsInlineInJson = true;
};

// How several runs share the devices.
struct SideBySide {
  int parallel_runs = 1;
  int devices_per_run = 0;
  std::string parallel_reason;
  OCTAVO_JSON_MEMBERS(parallel_runs, devices_per_run, parallel_reason)
  static constexpr bool kIsInlineInJson = true;
};

struct BlendMember {
  std::string run;
  Scores oof;
  OCTAVO_JSON_MEMBERS(run, oof)
};

// The summary.json of a blend.
struct Blend {
  std::vector<BlendMember> members;
  std::vector<double> weights;  // Of each member. Their sum is 1.
  Scores oof;
  std::optional<Scores> test;
  std::vector<double> thresholds;
  OCTAVO_JSON_MEMBERS(members, weights, oof, test, thresholds)
};

namespace event {

using octavo::from_json;
using octavo::to_json;

#define OCTAVO_EVENT(name, ...)              \
  static constexpr const char* kName = name; \
  OCTAVO_JSON_MEMBERS(__VA_ARGS__)

// ---- Setting up

struct Command {
  Names words;  // Those that decide the result.
  std::string folder, version;
  OCTAVO_EVENT("command", words, folder, version)
};

struct Devices {
  std::string platform;
  int devices = 0;  // Of all hosts.
  std::string kind;
  bool kernels = false;
  std::string precision;
  int hosts = 1;
  std::optional<int> cores;
  OCTAVO_EVENT("devices", platform, devices, kind, kernels, precision, hosts, cores)
};

struct Following {
  std::string host, leader;
  OCTAVO_EVENT("following", host, leader)
};

struct Data {
  std::string file;
  int64_t rows = 0;
  std::string text;
  std::optional<std::string> text_pair, label;
  bool questions = false;          // Whether the rows are.
  std::optional<int64_t> windows;  // Where they are read in windows.
  int64_t tokens = 0, max_length = 0, truncated = 0, skipped = 0;
  bool cached = false;
  OCTAVO_EVENT("data", file, rows, text, text_pair, label, questions, windows, tokens, max_length,
               truncated, skipped, cached)
};

struct Task {
  std::string task, reason;
  OCTAVO_EVENT("task", task, reason)
};

struct Model {
  std::string name, family;
  int64_t layers = 0, width = 0;
  Names classes;
  std::optional<std::string> positive;
  Names new_weights;
  OCTAVO_EVENT("model", name, family, layers, width, classes, positive, new_weights)
};

struct Compiling {
  std::string program;
  OCTAVO_EVENT("compiling", program)
};

struct Compiled {
  std::string program;
  double seconds = 0;
  bool cached = false;
  int64_t device_bytes = 0, temporary_bytes = 0;
  OCTAVO_EVENT("compiled", program, seconds, cached, device_bytes, temporary_bytes)
};

// ---- A run

struct Resumed {
  int64_t step = 0, evaluated = 0;
  OCTAVO_JSON_MEMBERS(step, evaluated)
};

struct Start {  // NOLINT(bugprone-exception-escape): Json's own destructor allocates.
  std::string log;
  Json settings;  // As in run.json.
  int64_t steps_per_epoch = 0, device_memory_bytes = 0, disk_bytes = 0;
  std::optional<double> peak_flops;
  std::optional<Resumed> resumed;
  LayoutFacts layout;
  OCTAVO_EVENT("start", log, settings, steps_per_epoch, device_memory_bytes, disk_bytes, peak_flops,
               resumed, layout)

  int64_t steps() const { return settings.at("steps"); }
  fs::path folder() const { return fs::path(log).parent_path(); }
};

struct Resuming {
  int64_t step = 0;
  std::string path;
  OCTAVO_EVENT("resuming", step, path)
};

struct Step {
  int64_t step = 0;
  double loss = 0, learning_rate = 0;
  std::optional<double> grad_norm;  // None if it overflowed.
  int64_t examples = 0, tokens = 0;
  double flops = 0, host_wait_seconds = 0;
  OCTAVO_EVENT("step", step, loss, learning_rate, grad_norm, examples, tokens, flops,
               host_wait_seconds)
};

// --finish-in has moved the run's end.
struct Fitted {
  int64_t step = 0, steps = 0;
  OCTAVO_EVENT("fitted", step, steps)
};

struct Evaluation {
  int64_t step = 0;
  double epoch = 0;
  bool best = false;
  Scores valid;
  OCTAVO_EVENT("evaluation", step, epoch, best, valid)
};

struct Mistakes {
  int64_t step = 0;
  std::vector<WrongRow> rows;
  OCTAVO_EVENT("mistakes", step, rows)
};

// Of a new best model.
struct Appraisal {
  int64_t step = 0;
  std::string ranked_by;
  std::optional<bool> beats_prior;  // Unless the rows are too few to tell.
  std::vector<Standing> standings;
  std::optional<double> threshold;  // Of two classes.
  int64_t plotted_rows = 0;
  std::vector<Plot> plots;
  OCTAVO_EVENT("appraisal", step, ranked_by, beats_prior, standings, threshold, plotted_rows, plots)
};

struct Saved {
  int64_t step = 0;
  OCTAVO_EVENT("saved", step)
};

struct Checkpoint {
  int64_t step = 0;
  std::string path;
  int64_t bytes = 0;
  double seconds = 0;
  OCTAVO_EVENT("checkpoint", step, path, bytes, seconds)
};

struct TimeSpent {
  Timing seconds;
  OCTAVO_EVENT("timing", seconds)
};

struct Tracker {
  std::string name;
  int process = 0;
  std::string log;
  OCTAVO_EVENT("tracker", name, process, log)
};

struct End {
  RunSummary summary;
  OCTAVO_EVENT("end", summary)
};

// ---- Folds and sweeps, where each run's events have its name

// The data has been read, and the runs begin.
struct Runs {
  Names names;
  SideBySide sharing;
  OCTAVO_EVENT("runs", names, sharing)
};

// The last event with that name, for now.
struct TurnEnd {
  bool settled = false;  // Whether this command has nothing more to do for the run.
  OCTAVO_EVENT("turn_end", settled)
};

struct FoldsEnd {     // NOLINT(bugprone-exception-escape): Json's own destructor allocates.
  std::string trial;  // Its name, in a sweep.
  CrossValidation summary;
  OCTAVO_EVENT("folds_end", trial, summary)
};

struct SweepEnd {
  Sweep summary;
  OCTAVO_EVENT("sweep_end", summary)
};

struct Blended {
  std::string folder;
  Blend summary;
  OCTAVO_EVENT("blended", folder, summary)
};

// ---- Any command

struct Note {
  std::string text;
  OCTAVO_EVENT("note", text)
};

struct Scored {
  Scores scores;
  OCTAVO_EVENT("scores", scores)
};

// ---- These only show that something is going on, and no run's log has them.

struct Download {
  std::string file;
  int64_t done = 0, total = 0;
  OCTAVO_EVENT("download", file, done, total)
};

struct Reading {
  std::string file;
  int64_t rows = 0, done = 0, total = 0;
  OCTAVO_EVENT("reading", file, rows, done, total)
};

struct Waiting {
  std::string program;
  double seconds = 0;
  OCTAVO_EVENT("waiting", program, seconds)
};

struct Predicting {
  int64_t done = 0, total = 0;
  OCTAVO_EVENT("predicting", done, total)
};

struct Beat {
  static constexpr const char* kName = "beat";
};

struct PhaseBegan {
  static constexpr const char* kName = "phase";

  Phase phase = Phase::kStarting;
  std::string subject, source;  // Such as a file, and the address that it comes from.

  // For example "reading train.csv".
  std::string in_words() const;
  // A host that computes is making progress; one that waits for devices may only be spinning.
  bool waits_for_devices() const;
};

#undef OCTAVO_EVENT

using Any = std::variant<Command, Devices, Following, Data, Task, Model, Compiling, Compiled, Start,
                         Resuming, Step, Fitted, Evaluation, Mistakes, Appraisal, Saved, Checkpoint,
                         TimeSpent, Tracker, End, Runs, TurnEnd, FoldsEnd, SweepEnd, Blended, Note,
                         Scored, Download, Reading, Waiting, Predicting, Beat, PhaseBegan>;

}  // namespace event
}  // namespace octavo
