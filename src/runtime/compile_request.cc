#include "runtime/compile_request.h"

#include "base/protobuf.h"

namespace octavo {
namespace {

using protobuf::field;

// These two write parts of xla.CompileOptionsProto.
std::string option_override(const std::string& name, const std::string& value) {
  constexpr int kOverrides = 7, kKey = 1, kValue = 2, kString = 1;
  return field(kOverrides, field(kKey, name) + field(kValue, field(kString, value)));
}

std::string replica_options(const std::vector<int>& device_ids) {
  constexpr int kBuildOptions = 3;
  constexpr int kOrdinal = 1, kReplicas = 4, kPartitions = 5, kAssignment = 9;
  constexpr int kReplicaCount = 1, kComputationCount = 2, kComputationDevices = 3, kIds = 1;
  std::string ids;
  for (const int id : device_ids) ids += protobuf::varint(id);
  const int64_t replicas = std::ssize(device_ids);
  const std::string assignment = field(kReplicaCount, replicas) + field(kComputationCount, 1) +
                                 field(kComputationDevices, field(kIds, ids));
  return field(kBuildOptions, field(kOrdinal, -1) + field(kReplicas, replicas) +
                                  field(kPartitions, 1) + field(kAssignment, assignment));
}

}  // namespace

CompileRequest::CompileRequest(const Program& program, const std::vector<int>& device_ids,
                               const std::map<std::string, std::string>& flags)
    : text_(program.text), options_(replica_options(device_ids)) {
  for (const auto& [name, value] : flags) options_ += option_override(name, value);
  constexpr std::string_view kFormat = "mlir";
  program_.code = text_.data();
  program_.code_size = text_.size();
  program_.format = kFormat.data();
  program_.format_size = kFormat.size();
}

}  // namespace octavo
