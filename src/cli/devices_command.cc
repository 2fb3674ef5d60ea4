// `octavo devices`.
#include "base/system.h"
#include "cli/commands.h"
#include "report/words.h"
#include "runtime/devices.h"
#include "runtime/discovery.h"
#include "runtime/launcher.h"

namespace octavo {
namespace {

Json finding_as_json(const Finding& finding) {
  return {{"count", finding.count}, {"description", finding.words}};
}

Json describe_choice(const Devices& devices) {
  const Hardware& hardware = devices.hardware();
  Json choice = describe(hardware);
  choice["hosts"] = hardware.hosts;
  choice["cores"] = core_count();
  choice["memory_bytes"] = or_null(hardware.memory);
  choice["peak_flops"] = or_null(hardware.peak_flops);
  choice["available"] = devices.available();
  choice["plugin"] = devices.plugin_path().string();
  choice["reason"] = devices.reason();
  return choice;
}

void print_row(std::string_view heading, std::string_view text) {
  print_result(fmt::format("{:11}{}", heading, text));
}

void print_choice(const Json& choice) {
  print_row("would use", devices_in_words(choice));
  print_row("precision", choice.at("precision").get<std::string>());
  if (const auto bytes = member<double>(choice, "memory_bytes")) {
    print_row("memory", fmt::format("{:.1f} GiB a device", *bytes / 0x1p30));
  }
  if (const auto flops = member<double>(choice, "peak_flops")) {
    print_row("peak", fmt::format("{:.3g} TFLOP/s a device, as {}", *flops / 1e12,
                                  choice.at("platform") == "cpu" ? "measured" : "published"));
  }
  print_row("available", fmt::format("up to {} with --devices", choice.at("available").get<int>()));
  print_row("plugin", choice.at("plugin").get<std::string>());
  print_row("why", choice.at("reason").get<std::string>());
}

}  // namespace

void print_devices(const DeviceOptions& options, bool as_json) {
  const Finding tpus = find_tpus();
  const Finding gpus = find_gpus();
  if (!as_json) {
    print_row("found", tpus.words + "; " + gpus.words);
    print_choice(describe_choice(Devices(options, Reach::kAllHosts)));
    return leave_launcher();
  }

  const Json found = {{"tpu", finding_as_json(tpus)}, {"cuda", finding_as_json(gpus)}};
  Json choice;
  try {
    choice = describe_choice(Devices(options, Reach::kAllHosts));
  } catch (const Error& error) {
    print_result(to_line({{"error", error.what()}, {"found", found}}));
    throw;
  }
  choice["found"] = found;
  print_result(to_line(choice));
  leave_launcher();
}

}  // namespace octavo
