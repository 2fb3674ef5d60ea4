#include "doctor/doctor.h"

#include <cmath>

#include "doctor/facts.h"
#include "doctor/sample_job.h"
#include "report/words.h"

namespace octavo {
namespace {

constexpr int64_t kSteps = 12;

// How far rounding alone takes the loss from the CPU's, and a weight's gradient as a share of its
// norm.
struct Limits {
  double loss, gradient;
};

Limits limits_in(DType precision) {
  if (precision == DType::kBF16) return {1e-2, 0.15};
  return precision == DType::kF16 ? Limits{2e-3, 0.02} : Limits{1e-4, 1e-3};
}

std::string compare(const SampleJob::FirstStep& ours, const SampleJob::FirstStep& expected,
                    const Limits& limits) {
  std::pair<double, std::string> worst;
  for (const auto& [name, gradient] : expected.gradients) {
    // Softmax ignores what all keys share, so that gradient is rounding alone.
    if (!name.ends_with("key.bias")) {
      worst = std::max(worst, {relative_error(ours.gradients[name], gradient), name});
    }
  }
  const double loss = std::abs(ours.loss - expected.loss);
  const std::string words = fmt::format(
      "the loss is within {:.1e} of the CPU's, and each gradient within {:.1e}", loss, worst.first);
  if (loss <= limits.loss && worst.first <= limits.gradient) return words;
  throw Error("{}, where rounding allows {} and {}; the worst is {}", words, limits.loss,
              limits.gradient, worst.second);
}

std::string try_resume(const SampleJob& job, const SampleJob::Outcome& whole,
                       const Session& session) {
  job.train_to(kSteps / 2, "parts", session);
  const std::vector<double> rest = job.train_to(kSteps, "parts", session).losses;
  // A GPU adds in the order that its threads arrive.
  const auto is_near = [](double a, double b) { return std::abs(a - b) <= 2e-3 * std::abs(b); };
  if (!std::ranges::equal(rest, std::span(whole.losses).subspan(kSteps / 2), is_near)) {
    throw Error("after a resume, the losses are not those of an unbroken run");
  }
  return fmt::format("a run that resumes after step {} has the losses of an unbroken one",
                     kSteps / 2);
}

class Report {
 public:
  explicit Report(std::function<void(const std::string&)> print) : print_(std::move(print)) {}

  void row(std::string heading, const std::string& text) const {
    const std::string home = fs::path(environment("HOME").value_or("/")) / "";
    for (std::string line : split_at(text, "\n")) {
      for (size_t at = 0; home != "/" && (at = line.find(home)) != line.npos;) {
        line.replace(at, home.size(), "~/");
      }
      print_(fmt::format("{:12}{}", std::exchange(heading, ""), line));
    }
  }

  // `work` says what it has seen, or throws.
  bool check(const std::string& heading, std::string_view cure,
             const std::function<std::string()>& work) {
    try {
      row(heading, "ok: " + work());
      return true;
    } catch (const std::exception& error) {
      const std::string_view cause = error.what();
      row(heading, fmt::format("FAILED: {}\n{}", cause, cure));
      has_failed_ = true;
      return false;
    }
  }

  bool has_failed() const { return has_failed_; }

 private:
  std::function<void(const std::string&)> print_;
  bool has_failed_ = false;
};

CommonOptions on(const DeviceOptions& devices) {
  CommonOptions options;
  options.devices = devices;
  options.devices.compile_cache = false;  // The compiler is among what is tried.
  return options;
}

void examine(const DeviceOptions& options, const Events& events, Report& report) {
  constexpr std::string_view kReportIt = "report it as a bug, with these lines";
  std::optional<Session> session;
  std::optional<SampleJob> job;
  SampleJob::FirstStep first;
  SampleJob::Outcome whole;

  const auto open = [&] {
    session.emplace(on(options), events).keep_programs();
    return fmt::format("{}, through {}\n{}", devices_in_words(session->describe()),
                       session->devices().plugin_path().string(), session->devices().reason());
  };
  const auto step = [&] {
    first = job.emplace().first_step(*session);
    return fmt::format("a small BERT has compiled in {:.1f}s, and taken a step",
                       session->compile_wait_seconds());
  };
  const auto run = [&] {
    whole = job->train_to(kSteps, "whole", *session);
    return fmt::format(
        "it has trained, validated and exported; a step of {} short texts takes {:.1f} ms",
        SampleJob::kBatchSize,
        1000 * SampleJob::kBatchSize / whole.summary.examples_per_second.value());
  };
  if (!report.check("devices", "end any other process that holds them, or pass --platform cpu",
                    open) ||
      !report.check(
          "step",
          fmt::format("try --precision fp32, --kernels off and --devices 1, and {}", kReportIt),
          step)) {
    return;
  }
  report.check("agreement",
               fmt::format("do not train on these devices until --precision fp32, --kernels off or "
                           "--devices 1 passes, and {}",
                           kReportIt),
               [&] {
                 Session cpu(on({.platform = "cpu", .kernels = false}), events);
                 return compare(first, job->first_step(cpu),
                                limits_in(session->hardware().target.stated_precision()));
               });
  if (report.check("run", kReportIt, run)) {
    report.check("resume", kReportIt, [&] { return try_resume(*job, whole, *session); });
  }
}

}  // namespace

bool doctor(const DeviceOptions& options, const Events& events,
            const std::function<void(const std::string& line)>& print) {
  Report report(print);
  for (const auto& [heading, text] : machine_facts()) report.row(heading, text);
  // The sample's own notes mean nothing here, but those of opening the devices do.
  bool is_opening = true;
  const Events heard([&](const Event& event) {
    if (const auto* note = event.as<event::Note>(); note != nullptr && is_opening) {
      report.row("note", note->text);
    }
    if (event.is<event::Data>()) is_opening = false;
    // For the watchdog, which counts every event but `waiting` as progress.
    if (event.is<event::PhaseBegan>() || (is_opening && event.is<event::Devices>())) {
      events.emit(event.body);
    }
    if (!event.is<event::PhaseBegan, event::Waiting>()) events.beat();
  });
  examine(options, heard, report);
  return !report.has_failed();
}

}  // namespace octavo
