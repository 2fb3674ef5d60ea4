#include "runtime/pod.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/strings.h"
#include "graph/collectives.h"

namespace octavo {
namespace {

// The smallest that holds so much, or else the largest.
Shape parcel_for(size_t bytes, int copies_held) {
  const std::vector<Shape> shapes = parcel_shapes(copies_held);
  return *std::find_if(shapes.begin(), shapes.end() - 1,
                       [&](const Shape& shape) { return shape.bytes() >= bytes; });
}

std::string_view after(std::string_view bytes, size_t offset) {
  return bytes.substr(std::min(offset, bytes.size()));
}

}  // namespace

std::vector<Shape> parcel_shapes(int copies_held) {
  constexpr size_t kMostHeld = 64 << 20;
  std::vector<Shape> shapes{{DType::kI32, {8, 128}}};  // One of a TPU's tiles.
  while (8 * shapes.back().bytes() * copies_held <= kMostHeld) {
    shapes.push_back({DType::kI32, {8 * shapes.back().dims[0], 128}});
  }
  return shapes;
}

Program gather_program(const Shape& parcel, const Target& target) {
  return trace_program({.name = "gather", .inputs = {parcel}}, target,
                       [](const Tensors& own) { return Tensors{all_gather(own[0])}; });
}

Program broadcast_program(const Shape& parcel, const Target& target) {
  return trace_program({.name = "broadcast", .inputs = {parcel}}, target, all_reduce);
}

Pod::Pod(Devices devices) : devices_(std::move(devices)) {
  index_ = devices_.hardware().host;
  count_ = devices_.hardware().hosts;
}

Array Pod::exchange(Tracer tracer, const Shape& parcel, std::string_view own) const {
  const std::pair key(tracer, parcel.elements());
  if (!programs_.contains(key)) {
    programs_.emplace(key, devices_.compile(tracer(parcel, devices_.hardware().target)));
  }
  std::vector<Array> parcels;
  for (int device = 0; device < devices_.count(); ++device) {
    std::vector<int32_t> words(parcel.elements());
    after(own, device * parcel.bytes()).copy(reinterpret_cast<char*>(words.data()), parcel.bytes());
    parcels.emplace_back(parcel.dims, std::move(words));
  }
  return programs_.at(key)({devices_.upload(parcels)})[0].download();
}

// Each host's bytes follow their number, so the first round tells all how many more it will take.
std::vector<std::string> Pod::gather(std::string_view own) const {
  const uint64_t own_size = own.size();
  const std::string stream = std::string(as_text(std::as_bytes(std::span(&own_size, 1)))) += own;
  std::vector<std::string> streams(count_);
  std::vector<uint64_t> sizes(count_);
  for (size_t sent = 0, longest = sizeof own_size; sent < longest;) {
    const auto each = divide_up(static_cast<int64_t>(longest - sent), devices_.count());
    const Shape parcel = parcel_for(each, devices_.hardware().target.replicas);
    const Array all = exchange(gather_program, parcel, after(stream, sent));
    const size_t round = devices_.count() * parcel.bytes();
    for (int host = 0; host < count_; ++host) {
      streams[host] += as_text(all.bytes()).substr(host * round, round);
      std::memcpy(&sizes[host], streams[host].data(), sizeof own_size);
    }
    sent += round;
    longest = sizeof own_size + std::ranges::max(sizes);
  }
  for (int host = 0; host < count_; ++host) {
    streams[host].erase(0, sizeof own_size).resize(sizes[host]);
  }
  return streams;
}

void Pod::broadcast(std::span<std::byte> bytes, int from) const {
  while (!bytes.empty()) {
    const Shape parcel = parcel_for(bytes.size(), /*copies_held=*/2);
    const std::span<std::byte> piece = bytes.first(std::min(bytes.size(), parcel.bytes()));
    const Array sum = exchange(broadcast_program, parcel, index_ == from ? as_text(piece) : "");
    std::ranges::copy(sum.bytes().first(piece.size()), piece.begin());
    bytes = bytes.subspan(piece.size());
  }
}

}  // namespace octavo
