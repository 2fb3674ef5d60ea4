// How the hosts of a run keep in step. One leads: it alone decides, reads and writes the run's
// folder, and reports. It gives an order for whatever takes all devices, and the others follow.
//
// A host is either in step, and then makes the same calls as all the others, or apart. While it is
// apart, a thread tells the others that it is busy, so that they can tell slow from frozen.
#pragma once

#include <future>
#include <mutex>
#include <thread>

#include "step/host_group.h"

namespace octavo {

class Cluster : public HostGroup {
 public:
  // The first host with the highest `claim` leads, and the others emit `following`. All start in
  // step. `hosts` and `events` must outlive this object.
  Cluster(const Hosts& hosts, const Events& events, int64_t claim);

  bool leads() const { return hosts_.index() == leader_; }
  const std::string& leader() const { return names_.at(leader_); }
  // The hosts that have a lower claim than the leader, but not a negative one.
  const Names& rivals() const { return rivals_; }
  int neighbours() const override { return neighbours_; }

  // ---- In step

  // Each host does its own `work` apart.
  std::vector<Json> ask_each(const std::function<Json()>& work) override;
  // Throws unless every host gives the same object.
  void require_same(const Json& facts);

  Hardware agree_on_hardware(const Hardware& own) override;
  Executable agree_on_memory(const Compile& wait) override;
  Compile in_turn(Compile compile) override;
  std::vector<Array> gather(std::vector<Array> own) override;
  // It is the order "shares".
  std::vector<Array> gather_state(const std::string& name, const Buffer& own) override;
  Array broadcast(const Shape& shape, const std::function<Array()>& read) override;
  // A request to stop spreads with every gather.
  void throw_if_stop_agreed() const override;

  // ---- Orders

  // From here on the leader is apart, except within an order.
  void take_the_lead() { turn_.unlock(); }
  // Does `work` in step, while the followers do what `order` names. On a follower, and within
  // another order, all are in step already.
  void order(const Json& order, const std::function<void()>& work);
  // The last order, unless an error has broken one off, and so left the followers within it.
  void dismiss(const Json& order);
  // For a follower.
  Json next_order();

 private:
  std::vector<std::string> exchange(std::string own);
  std::vector<Json> meet(const Json& own);
  void say_busy(const std::stop_token& stop);
  [[noreturn]] void throw_for(const std::vector<Json>& outcomes, size_t host) const;

  const Hosts& hosts_;
  std::vector<std::string> names_, rivals_;  // Such as "host 2 (node-c)".
  int leader_ = 0, neighbours_ = 0;
  bool is_stop_agreed_ = false, compiles_together_ = false;
  std::shared_future<void> last_compile_;

  std::mutex channel_;
  std::unique_lock<std::mutex> turn_{channel_};  // Held while this host is in step.
  std::jthread herald_;                          // Last, so that it ends first.
};

// An exception as an object that can be sent, and back.
Json describe_error(const std::exception& error);
[[noreturn]] void throw_described(const Json& error, const std::string& prefix);

}  // namespace octavo
