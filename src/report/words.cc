#include "report/words.h"

#include <fmt/format.h>

#include "base/strings.h"
#include "base/system.h"

namespace octavo {

std::string resuming_in_words(const std::string& checkpoint) {
  return "the same command, without --overwrite, resumes from " + checkpoint;
}

std::string packing_in_words(const Json& strategy) {
  const int64_t micro_batches = strategy.at("micro_batches");
  return fmt::format(
      "{} x {} tokens a device{}, {:.0f}% full", whole(strategy, "rows"),
      whole(strategy, "row_length"),
      micro_batches > 1 ? fmt::format(", in up to {} micro-batches", micro_batches) : "",
      100 * number(strategy, "token_fill"));
}

std::string layers_in_words(const Json& strategy) {
  return fmt::format("{}{}", strategy.at("layers") == "loop" ? "a loop" : "unrolled",
                     strategy.at("recompute") ? ", and recomputed for the gradient" : "");
}

std::string devices_in_words(const Json& devices) {
  const std::string platform = devices.at("platform");
  const std::string count = counted(whole(devices, "devices"), platform + " device");
  const int hosts = devices.value("hosts", 1);
  if (platform != "cpu") {
    return fmt::format("{} ({}){} in {}{}", count, text(devices, "kind"),
                       hosts > 1 ? " on " + counted(hosts, "host") : "", text(devices, "precision"),
                       devices.value("kernels", false) ? ", with Octavo's kernels" : "");
  }
  const std::string cores = counted(devices.value("cores", core_count()), "core");
  return fmt::format("{} on {}, {} Octavo's kernels", count,
                     hosts > 1 ? fmt::format("{} hosts ({} here)", hosts, cores) : cores,
                     devices.at("kernels") ? "with" : "without");
}

}  // namespace octavo
