#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "consensus/flap_damper.hpp"
#include "consensus/local_health.hpp"
#include "consensus/view.hpp"

namespace prorata {

// A sign of life: periodic along the overlay's links, or a question or answer between any two nodes.
struct Beat {
  Member sender;
  ViewId view;
  std::optional<Instant> asks;      // the asker's clock, which only the asker ever reads
  std::optional<Instant> answers;   // `asks`, returned over the answerer's own connection
  std::size_t peers = 0;            // with an answer: the size of the sender's view, without the asker
  std::uint64_t roster_digest = 0;  // of the names in the sender's cluster file
  bool is_roll_call = false;        // with a question
};

// Decides who is in the view. Each agent watches only its in-neighbours and the absent nodes next to it.
// When one falls silent or turns up, the agent calls the roll of all nodes, and announces those who answer
// as a new view. Any number of simultaneous changes thus cost one round of waiting.
//
// A roll call connects its caller with every node, so in a large cluster they must not all call at once. There an agent
// waits before its call, the longer the further down the roster it is, and gives way if another's call reaches it.
class Membership {
 public:
  static constexpr std::size_t small_cluster_max = 16;  // nodes
  static constexpr std::size_t timed_links_max = 10;  // the most links that `auto` makes; each costs a connection back

  struct Addressed {
    Contact to;
    Beat beat;
  };
  struct Output {
    std::vector<Addressed> beats;
    std::set<Contact> announce_to;  // the nodes to which view() must be sent
  };

  Membership(Member self, Roster roster, Instant now);

  void receive(const Beat& beat, Instant now);
  void receive(const View& view, Instant now);
  [[nodiscard]] Output step(Instant now);
  void note_lateness(Duration lateness, Instant now) { health_.note_lateness(lateness, now); }

  // A member has said that it is stopping, so it is dropped without waiting for its silence.
  void note_farewell(const std::string& name, std::uint64_t incarnation, Instant now);

  // Adopts a changed cluster file. A removed node stays a member until no other member's file lists it.
  void follow(Roster roster, Instant now);

  [[nodiscard]] Instant wake_at() const;
  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] std::size_t own_index() const { return own_index_; }
  [[nodiscard]] bool is_everyone_present() const { return view_.members.size() >= roster_.nodes.size(); }
  [[nodiscard]] bool has_departed(const Member& member) const;  // whether it has sent this agent a farewell
  [[nodiscard]] std::vector<Contact> out_neighbours() const;
  [[nodiscard]] std::optional<Contact> contact_of(const std::string& name) const;  // by the view, or else the roster
  [[nodiscard]] std::optional<Duration> round_trip_to(const std::string& name) const;

 private:
  struct RollCall {
    Instant wanted_at;
    Instant started;  // in the future while the call waits for its turn
    Instant ask_at;
    Instant last_news;  // when a node last answered for the first time, or from a newer view
    std::map<std::string, Beat> answers;
  };

  void adopt(View view, Instant now);
  void announce(std::vector<Member> present, Instant now);
  void drop_departed(Instant now);
  void find_absent_nearby();
  void send_beats(Instant now);
  void ask(Contact node, Instant now, bool is_roll_call = false);
  void note_answer(const Beat& beat, Instant now);
  void start_roll_call(Instant now, Duration stagger = timing::roll_call_stagger);
  void give_way(Instant now);
  void continue_roll_call(RollCall& call, Instant now);
  void call_the_roll(const RollCall& call, bool asks_all, Instant now);
  void conclude(const RollCall& call, std::vector<Member> present, bool must_announce, Instant now);
  [[nodiscard]] bool has_retired_member() const;
  [[nodiscard]] bool is_welcome(const Member& member, Instant now) const;
  [[nodiscard]] Beat own_beat() const;

  Member self_;
  Roster roster_;
  std::uint64_t roster_digest_;
  View view_;
  std::size_t own_index_ = 0;
  std::uint64_t highest_epoch_ = 0;
  std::map<std::size_t, Instant> last_heard_;  // by in-neighbour
  std::vector<Contact> absent_nearby_;
  std::map<std::string, std::uint64_t> departed_;  // the incarnation that said farewell, by name
  std::set<std::string> retired_;                  // names that an earlier roster had, and this one has not
  bool is_roster_new_ = false;                     // until a roll call has been held with it
  std::map<std::string, Duration> round_trips_;    // by member
  std::size_t beats_sent_ = 0;
  std::size_t absent_asked_ = 0;
  LocalHealth health_;
  Duration slack_{};  // of health_, at the last step
  Instant beat_at_;
  std::optional<RollCall> roll_call_;
  FlapDamper damper_;
  Output output_;
};

}  // namespace prorata
