#include "step/side_by_side.h"

#include "base/arithmetic.h"
#include "job/trials.h"
#include "step/compile_to_fit.h"

namespace octavo {
namespace {

// Exchanging a step's gradients takes about as long as computing so many tokens. Both grow with
// the model, so its size does not matter. This is the TPU compiler's estimate for BERT-base, and
// not a measurement.
constexpr double kExchangeTokens = 1000;

std::optional<int> asked_for(const TrainOptions& options) {
  const std::optional<double> count = parse_number(options.parallel_runs);
  return count ? std::optional(static_cast<int>(*count)) : std::nullopt;
}

double tokens_a_step(const std::vector<Job>& jobs) {
  double total = 0;
  for (const Job& job : jobs) {
    const TokenStore& tokens = job.corpus.train->data.tokens;
    total += static_cast<double>(job.settings.batch_size) *
             static_cast<double>(tokens.token_count()) / static_cast<double>(tokens.size());
  }
  return total / static_cast<double>(jobs.size());
}

// Each device must keep a third of its memory for a step's own work.
bool has_room(const Job& job, const Hardware& share, std::optional<int64_t> host_bytes) {
  const StepLayout layout(job, share);
  return share.holds(layout.resident_bytes() * 3 / 2) &&
         (!host_bytes || least_host_bytes(job, layout) <= *host_bytes);
}

}  // namespace

void require_one_host(int hosts) {
  if (hosts == 1) return;
  throw InputError(
      "folds and sweeps run on one host\npass --hosts 1, and give each host its own --only-folds "
      "and --out; docs/folds.md says how to join them");
}

TrainOptions with_devices_to_share(TrainOptions options) {
  options.devices.usual_cpu_count = asked_for(options).value_or(1);
  return options;
}

int devices_of_a_run(const TrainOptions& options, const Hardware& hardware) {
  const int count = asked_for(options).value_or(1);
  if (count <= hardware.devices()) return hardware.devices() / count;
  throw InputError("--parallel-runs {} needs a device for each run, and has {}\npass {} or auto",
                   count, hardware.devices(), hardware.devices());
}

SideBySide choose_side_by_side(const std::vector<Job>& jobs, const Hardware& hardware,
                               std::optional<int64_t> host_bytes) {
  const Settings& settings = jobs[0].settings;
  const int devices = hardware.devices();
  if (const auto count = asked_for(settings)) {
    return {*count, devices / *count, "--parallel-runs says so"};
  }
  const auto runs = static_cast<int>(jobs.size() * wanted_folds(jobs[0]).size());
  if (devices == 1) return {1, 1, "there is one device"};
  if (runs == 1) return {1, devices, "there is one run"};
  if (std::ranges::any_of(jobs, [](const Job& job) {
        return job.settings.per_device_batch_size || job.settings.rate_devices;
      })) {
    return {1, devices, "the batch size or the rate depends on the number of devices"};
  }

  const double tokens = tokens_a_step(jobs);
  const auto time_with = [&](int count) {
    const int each = devices / count;
    return static_cast<double>(divide_up(runs, count)) *
           (tokens / each + (each > 1 ? kExchangeTokens : 0));
  };
  int best = 1;
  bool lacks_room = false;
  for (int count = 2; count <= std::min(runs, devices) && !lacks_room; ++count) {
    if (time_with(count) >= time_with(best)) continue;
    lacks_room = !std::ranges::all_of(jobs, [&](const Job& job) {
      return has_room(job, hardware.share(count),
                      host_bytes ? std::optional(*host_bytes / count) : std::nullopt);
    });
    if (!lacks_room) best = count;
  }
  return {best, devices / best,
          lacks_room ? "more at once would not fit in memory"
                     : fmt::format("that should be fastest for steps of about {}",
                                   counted(std::llround(tokens), "token"))};
}

}  // namespace octavo
