#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include "agent/outbox.hpp"
#include "agent/telemetry/trace_log.hpp"
#include "base/time.hpp"
#include "consensus/repeats.hpp"
#include "consensus/water_filling.hpp"

namespace prorata {

// Runs an agent's WaterFilling instances over the current view: the standing one, and one for each proposed job. Their
// messages go only to its out-neighbours, and are accepted only from its in-neighbours.
class ConsensusRunner {
 public:
  static constexpr std::size_t proposals_max = 256;

  struct Condition {
    double rate = 0;  // overall
    std::size_t room = 0;
    bool is_resting = false;
    Storing storing = Storing::yes;
  };

  ConsensusRunner(const View& view, std::size_t own_index, double rate, Instant now);

  // Starts afresh if the view has changed. Sinks repeat their proposals.
  void follow(const View& view, std::size_t own_index, Instant now);

  // Throws Malformed if no sound peer could have sent it.
  void receive(const Sender& sender, const Gossip& gossip, Instant now);
  void propose(const Propose& proposal, Stake stake, Instant now);
  void close(Stamp job) { proposals_.erase(job); }
  void reopen_standing(std::uint64_t pass);  // opens a new pass, if `pass` is the current one and has settled
  void step(const Condition& condition, Instant now, Outbox& outbox);

  [[nodiscard]] Instant wake_at() const;
  [[nodiscard]] Gossip standing_gossip() const { return gossip_of(std::nullopt, standing_); }
  [[nodiscard]] const WaterFilling& standing() const { return standing_.filling; }
  [[nodiscard]] double share() const { return share_; }  // as last settled
  [[nodiscard]] const TraceLog& traces() const { return traces_; }

 private:
  struct Neighbourhood {
    Neighbourhood(const View& whole, std::size_t own);

    ViewId view;
    std::size_t members;
    std::size_t own_index;
    std::vector<Member> in_links;
    std::vector<Contact> out_links;
    Position position;
  };

  struct Instance {
    WaterFilling filling;
    Repeats repeats{};
  };

  struct Proposal {
    std::optional<Instance> instance;
    std::map<std::size_t, Gossip> early;  // by in-link: gossip that arrived before the Propose
    Instant expires;
    bool owes_bid = false;
  };

  [[nodiscard]] Instance standing_instance(double rate) const;
  [[nodiscard]] Proposal* find_or_add(Stamp job, Instant now);
  [[nodiscard]] Gossip gossip_of(std::optional<Stamp> job, const Instance& instance) const;
  bool advance(std::optional<Stamp> job, Instance& instance, Instant now, Outbox& outbox);
  void step_standing(const Condition& condition, Instant now, Outbox& outbox);

  Neighbourhood neighbourhood_;
  Instance standing_;
  Instant standing_settled_at_;
  double share_ = 1;
  double weight_ = 1;
  std::optional<double> logged_share_;
  std::map<Stamp, Proposal> proposals_;
  TraceLog traces_;
};

}  // namespace prorata
