#include "report/tensorboard.h"

#include <fcntl.h>

#include <array>
#include <bit>

#include "base/folder.h"
#include "base/protobuf.h"
#include "report/event_log.h"
#include "report/history.h"

namespace octavo {
namespace {

using protobuf::field;
using protobuf::fixed;

// The fields of TensorBoard's event.proto and summary.proto.
enum EventField { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7 };
enum ValueField { kTag = 1, kSimpleValue = 2 };

// CRC-32C, masked as TFRecord does.
std::string record_checksum(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t i = 0; i < table.size(); ++i) {
      table[i] = i;
      for (int bit = 0; bit < 8; ++bit) table[i] = table[i] >> 1 ^ (table[i] & 1) * 0x82f63b78;
    }
    return table;
  }();
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) crc = kTable[(crc ^ byte) & 0xff] ^ crc >> 8;
  return fixed(std::rotr(~crc, 15) + 0xa282ead8);
}

std::string record(const Json& event, int64_t step, const std::string& content) {
  const std::string data =
      protobuf::double_field(kWallTime, event.at("time")) + field(kStep, step) + content;
  const std::string length = fixed<uint64_t>(data.size());
  return length + record_checksum(length) + data + record_checksum(data);
}

// Nothing for most events. The tags are Trainer's.
std::string scalars_of(const Json& event) {
  std::string values;
  const auto add = [&](const std::string& tag, double value) {
    values +=
        field(1, field(kTag, tag) + protobuf::float_field(kSimpleValue, static_cast<float>(value)));
  };
  const Json& name = event.at("event");
  if (name == "step") {
    for (const std::string key : {"loss", "learning_rate", "grad_norm"}) {
      if (const auto value = member<double>(event, key.c_str())) add("train/" + key, *value);
    }
  } else if (name == "evaluation") {
    for (const auto& [metric, value] : metrics_in(event.at("valid"))) add("eval/" + metric, value);
  } else if (name == "end" && event.at("status") == "done") {
    for (const auto& [metric, value] : metrics_in(event.at("test"))) add("test/" + metric, value);
  }
  if (values.empty()) return "";
  return record(event, event.at(name == "end" ? "steps" : "step"), field(kSummary, values));
}

}  // namespace

void TensorBoard::operator()(const Json& event) {
  if (event.at("event") == "start") start(event);
  if (file_) file_->write(scalars_of(event));
  if (file_ && event.at("event") == "checkpoint") reopen_log(file_);
}

// A TensorBoard that is watching takes up the file with the later name, and at the start of a
// session forgets what it has read. Earlier files are emptied, since it stops at one that has gone.
void TensorBoard::start(const Json& event) {
  const fs::path run = run_folder_of(event), folder = run / "tensorboard";
  fs::create_directories(folder);
  for (const fs::path& old : entries_of(folder)) {
    if (old.extension() == ".octavo") fs::resize_file(old, 0);
  }
  const std::string name =
      fmt::format("events.out.tfevents.{:.6f}.octavo", event.at("time").get<double>());
  file_ = std::make_unique<File>(folder / name, O_WRONLY | O_CREAT | O_APPEND);
  file_->write(record(event, 0, field(kFileVersion, "brain.Event:2")) +
               record(event, 0, field(kSessionLog, field(1, 1))));
  read_log(run / "events.jsonl", [&](const Json& earlier) { file_->write(scalars_of(earlier)); });
}

}  // namespace octavo
