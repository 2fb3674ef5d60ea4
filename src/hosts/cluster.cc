#include "hosts/cluster.h"

#include <algorithm>
#include <condition_variable>

#include "base/strings.h"
#include "runtime/hardware.h"
#include "runtime/machine.h"

namespace octavo {

Cluster::Cluster(const Hosts& hosts, const Events& events, int64_t claim)
    : HostGroup(events), hosts_(hosts) {
  const std::vector<Json> all =
      meet({{"name", machine_name()}, {"machine", machine_id()}, {"claim", claim}});
  for (int host = 0; host < hosts.count(); ++host) {
    names_.push_back(fmt::format("host {} ({})", host, all[host].at("name").get<std::string>()));
    if (all[host].at("machine") == all[hosts.index()].at("machine")) ++neighbours_;
    if (all[host].at("claim") > all[leader_].at("claim")) leader_ = host;
  }
  for (int host = 0; host < hosts.count(); ++host) {
    const Json& own = all[host].at("claim");
    if (own >= 0 && own != all[leader_].at("claim")) rivals_.push_back(names_[host]);
  }
  if (!leads()) events.emit(event::Following{names_[hosts.index()], leader()});
  herald_ = std::jthread([this](const std::stop_token& stop) { say_busy(stop); });
}

// A last byte tells whether the host has been asked to stop.
std::vector<std::string> Cluster::exchange(std::string own) {
  own.push_back(static_cast<char>(events().is_stop_requested()));
  std::vector<std::string> all = hosts_.gather(own);
  for (std::string& bytes : all) {
    is_stop_agreed_ |= bytes.back() != 0;
    bytes.pop_back();
  }
  if (is_stop_agreed_) events().request_stop();
  return all;
}

// A host that is busy sends nothing, and the others then say their piece again.
std::vector<Json> Cluster::meet(const Json& own) {
  std::string packed;
  Json::to_msgpack(own, packed);  // Unlike JSON's text, it keeps bytes that are not UTF-8.
  std::vector<std::string> all;
  while (std::ranges::count(all = exchange(packed), "") > 0) events().beat();
  std::vector<Json> values(all.size());
  std::ranges::transform(all, values.begin(), [](auto& sent) { return Json::from_msgpack(sent); });
  return values;
}

void Cluster::say_busy(const std::stop_token& stop) try {
  constexpr std::chrono::milliseconds kInterval(500);
  std::mutex unshared;
  std::unique_lock asleep(unshared);
  std::condition_variable_any alarm;
  while (!alarm.wait_for(asleep, stop, kInterval, [&] { return stop.stop_requested(); })) {
    if (const std::unique_lock turn(channel_, std::try_to_lock); turn) exchange("");
  }
} catch (const std::exception&) {  // The next meeting will fail too, and say why.
}

std::vector<Json> Cluster::ask_each(const std::function<Json()>& work) {
  Json own;
  turn_.unlock();
  try {
    own["made"] = work();
  } catch (const std::exception& error) {
    own = describe_error(error);
  }
  events().begin(Phase::kWaitingForHosts, "the other hosts");
  turn_.lock();
  std::vector<Json> outcomes = meet(own);
  for (size_t host = 0; host < outcomes.size(); ++host) {
    if (!outcomes[host].contains("made")) throw_for(outcomes, host);
  }
  for (Json& outcome : outcomes) outcome = Json(outcome.at("made"));
  return outcomes;
}

void Cluster::throw_for(const std::vector<Json>& outcomes, size_t host) const {
  const bool is_general = std::ranges::count(outcomes, outcomes[host]) == std::ssize(outcomes);
  throw_described(outcomes[host], is_general ? "" : "on " + names_[host] + ": ");
}

void Cluster::require_same(const Json& facts) {
  const std::vector<Json> all = meet(facts);
  for (size_t host = 0; host < all.size(); ++host) {
    std::string lines;
    for (const auto& [name, usual, other] : differences(all[leader_], all[host])) {
      lines += fmt::format("{} is {} there, against {}\n", name, other, usual);
    }
    if (lines.empty()) continue;
    throw InputError("{} differs from {}\n{}give every host the same release, command and files",
                     names_[host], leader(), lines);
  }
}

Hardware Cluster::agree_on_hardware(const Hardware& own) {
  require_same({{"version", OCTAVO_VERSION}});
  Json facts = describe(own);
  facts["devices"] = own.devices_per_host();
  if (own.target.is_gpu) facts.erase("kernels");  // The session's trial settles that.
  require_same(facts);

  const auto all = ask_each([&] {
    return Json{{"memory", or_null(own.memory)}, {"peak", own.peak_flops.value_or(0)}};
  });
  Hardware common = own;
  double peak = 0;
  for (const Json& host : all) {
    peak += host.at("peak").get<double>() / own.hosts;
    if (const auto memory = member<int64_t>(host, "memory")) {
      common.memory = std::min(*memory, common.memory.value_or(*memory));
    }
  }
  if (peak > 0) common.peak_flops = peak;
  compiles_together_ = own.compiles_together();
  return common;
}

Executable Cluster::agree_on_memory(const Compile& wait) {
  Executable executable;
  const auto uses = ask_each([&] {
    const MemoryUse use = (executable = wait()).memory_use();
    return Json{use.inputs, use.outputs, use.donated, use.temporary};
  });
  for (const Json& figures : uses) {
    const MemoryUse use{figures.at(0), figures.at(1), figures.at(2), figures.at(3)};
    if (use.total() > executable.memory_use().total()) executable.assume(use);
  }
  return executable;
}

HostGroup::Compile Cluster::in_turn(Compile compile) {
  if (!compiles_together_) return compile;
  const auto done = std::make_shared<std::promise<void>>();
  return [compile = std::move(compile), done,
          before = std::exchange(last_compile_, done->get_future())] {
    const std::promise<void> turn = std::move(*done);  // Its end lets the next begin.
    if (before.valid()) before.wait();
    return compile();
  };
}

std::vector<Array> Cluster::gather_state(const std::string& name, const Buffer& own) {
  std::vector<Array> all;
  order({"shares", name}, [&] { all = gather(own.download_each()); });
  return all;
}

std::vector<Array> Cluster::gather(std::vector<Array> own) {
  const Shape shape = own.at(0).shape();
  std::string bytes;
  bytes.reserve(own.size() * shape.bytes() + 1);
  for (const Array& array : own) {
    bytes.append(reinterpret_cast<const char*>(array.bytes().data()), shape.bytes());
  }
  const auto sent = std::make_shared<std::vector<std::string>>(exchange(std::move(bytes)));
  std::vector<Array> all;
  for (const std::string& part : *sent) {
    for (size_t i = 0; i < own.size(); ++i) all.emplace_back(shape, &part[i * shape.bytes()], sent);
  }
  return all;
}

Array Cluster::broadcast(const Shape& shape, const std::function<Array()>& read) {
  const auto bytes = std::make_shared<std::vector<std::byte>>(shape.bytes());
  if (leads()) std::ranges::copy(read().bytes().first(bytes->size()), bytes->begin());
  hosts_.broadcast(*bytes, leader_);
  return {shape, bytes->data(), bytes};
}

void Cluster::throw_if_stop_agreed() const {
  if (is_stop_agreed_) throw Interrupted();
}

void Cluster::order(const Json& order, const std::function<void()>& work) {
  if (turn_.owns_lock()) return work();
  turn_.lock();
  meet(order);
  try {
    work();
  } catch (const Interrupted&) {  // That alone is sure to have reached every host at one place.
    turn_.unlock();
    throw;
  }
  turn_.unlock();
}

void Cluster::dismiss(const Json& order) {
  if (turn_.owns_lock()) return;
  turn_.lock();
  meet(order);
}

Json Cluster::next_order() { return meet(nullptr)[leader_]; }

Json describe_error(const std::exception& error) {
  const char* kind = "failure";
  if (dynamic_cast<const InputError*>(&error) != nullptr) kind = "input";
  if (dynamic_cast<const OutOfDeviceMemory*>(&error) != nullptr) kind = "memory";
  if (dynamic_cast<const Interrupted*>(&error) != nullptr) kind = "stop";
  return {{"kind", kind}, {"text", error.what()}};
}

void throw_described(const Json& error, const std::string& prefix) {
  const std::string text = prefix + error.at("text").get<std::string>();
  if (error.at("kind") == "input") throw InputError("{}", text);
  if (error.at("kind") == "memory") throw OutOfDeviceMemory("{}", text);
  if (error.at("kind") == "stop") throw Interrupted();
  throw Error("{}", text);
}

}  // namespace octavo
