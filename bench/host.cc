// Measures the host's part of a run.
//
//   host_bench feed FLAGS-OF-PLAN      how fast one core prepares the steps for a TPU v5e-8
//   host_bench memory FLAGS-OF-TRAIN   the most that Octavo's own code holds while it trains
#include <CLI/CLI.hpp>
#include <iostream>

#include "base/clock.h"
#include "base/system.h"
#include "cli/flags.h"
#include "own_memory.h"
#include "step/feed.h"
#include "train/train.h"

namespace octavo {
namespace {

// The order, the layout and the arrays: all that comes before the upload.
void measure_feed(const PlanOptions& options) {
  const Hardware tpu{.platform = "tpu", .target = {.replicas = 8, .precision = DType::kBF16}};
  const Job job = make_job({options, tpu.target.replicas}, DataFiles(options), Events());
  const StepLayout layout(job, tpu);
  Feed feed(job, layout);
  for (int round = 0; round < 3; ++round) {
    const Stopwatch watch;
    double examples = 0;
    for (int64_t step = 1; step <= job.schedule.steps; ++step) {
      examples += static_cast<double>(feed(step).examples.size());
    }
    fmt::print("{:.0f} examples a second, over {} steps\n", examples / watch.seconds(),
               job.schedule.steps);
  }
}

void measure_memory(const TrainOptions& options) {
  const RunSummary summary = train(options, Events());
  fmt::print("{:.1f} MB of its own, in a process of {:.0f} MB\n",
             static_cast<double>(own_peak_bytes()) / 1e6, summary.peak_rss_mb);
}

}  // namespace
}  // namespace octavo

int main(int argc, char** argv) {
  try {
    octavo::PlanOptions plan;
    octavo::TrainOptions train;
    CLI::App app;
    app.require_subcommand(1);
    octavo::add_flags(*app.add_subcommand("feed"), plan.settings());
    octavo::add_flags(*app.add_subcommand("memory"), train.settings());
    app.get_subcommand("feed")->get_option("--out")->required(false);
    app.parse(argc, argv);
    app.got_subcommand("feed") ? octavo::measure_feed(plan) : octavo::measure_memory(train);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
