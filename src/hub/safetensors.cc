#include "hub/safetensors.h"

#include <numeric>

#include "base/arithmetic.h"
#include "base/json.h"
#include "base/strings.h"

namespace octavo {
namespace {

constexpr int64_t kLongestHeader = 100'000'000;  // The format's own limit.

Dims sizes(const nlohmann::json& list) {
  Dims numbers;
  for (const auto& number : list) {
    if (!number.is_number_integer()) throw Damage("a size in its header is not a whole number");
    numbers.push_back(number.get<int64_t>());
  }
  return numbers;
}

TensorRecord parse_record(const std::string& name, const nlohmann::json& entry, FileReader data) {
  const Dims dims = sizes(entry.at("shape")), range = sizes(entry.at("data_offsets"));
  if (range.size() != 2 || range[1] > data.left()) {
    throw Damage("it ends before the tensor {} does", quote(name));
  }
  TensorRecord record{.type = entry.at("dtype"),
                      .dims = dims,
                      .strides = row_major_strides(dims),
                      .data = data.take(range[1]).from(range[0])};
  const int64_t bytes =
      std::accumulate(dims.begin(), dims.end(), record.float_bytes(), checked_product);
  if (record.float_bytes() > 0 && bytes != record.data.left()) {
    throw Damage("the bytes of the tensor {} do not match its shape", quote(name));
  }
  return record;
}

std::string make_header(const std::vector<NamedDims>& tensors) {
  Json header = {{"__metadata__", {{"format", "pt"}}}};
  size_t offset = 0;
  for (const auto& [name, dims] : tensors) {
    const size_t end = offset + Shape{DType::kF32, dims}.bytes();
    header[name] = {{"dtype", "F32"}, {"shape", dims}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = to_line(header);
  text.resize(round_up(std::ssize(text), 8), ' ');  // So that the tensors are aligned.
  return text;
}

}  // namespace

TensorRecords list_safetensors(FileReader file) try {
  const auto header_size = file.number<int64_t>();
  if (header_size > kLongestHeader) throw Damage("it does not start with a header");
  const std::string text = file.text(header_size);
  if (is_too_deep(text)) throw Damage("its header is nested too deeply");
  const auto header = nlohmann::json::parse(text);
  TensorRecords records;
  for (const auto& [name, entry] : header.get_ref<const nlohmann::json::object_t&>()) {
    if (name != "__metadata__") records.emplace(name, parse_record(name, entry, file));
  }
  return records;
} catch (const nlohmann::json::exception&) {
  throw Damage("its header is not a list of tensors");
}

void write_safetensors(const fs::path& path, const std::vector<NamedDims>& tensors,
                       const std::function<void(size_t index, const PieceWriter& write)>& produce) {
  const std::string header = make_header(tensors);
  const uint64_t header_size = header.size();
  AtomicFile file(path);
  file.write({reinterpret_cast<const char*>(&header_size), sizeof header_size});
  file.write(header);
  for (size_t i = 0; i < tensors.size(); ++i) {
    int64_t written = 0;
    produce(i, [&](const Array& piece) {
      const std::span<const float> values = piece.values<float>();
      file.write({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
      written += std::ssize(values);
    });
    if (written != element_count(tensors[i].dims)) {
      throw Error("the tensor {} is declared as [{}], but was given {}", tensors[i].name,
                  fmt::join(tensors[i].dims, ", "), counted(written, "value"));
    }
  }
  file.commit();
}

}  // namespace octavo
