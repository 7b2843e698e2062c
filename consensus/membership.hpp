#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "consensus/flap_damper.hpp"
#include "consensus/view.hpp"

namespace prorata {

// A sign of life: periodic along the overlay's links, or a question or answer between any two nodes.
struct Beat {
  Member sender;
  ViewId view;
  std::optional<Instant> asks;     // the asker's clock, which only the asker ever reads
  std::optional<Instant> answers;  // `asks`, returned over the answerer's own connection
  std::size_t peers = 0;           // with an answer: the size of the sender's view, without the asker
};

// Decides who is in the view. Each agent watches only its in-neighbours and the absent nodes next to it.
// When one falls silent or turns up, the agent calls the roll of all nodes, and announces those who answer
// as a new view. Any number of simultaneous changes thus cost one round of waiting.
class Membership {
 public:
  static constexpr Duration beat_period = 500ms;
  static constexpr Duration silence_max = 1500ms;    // then the roll is called
  static constexpr Duration roll_call_max = 1500ms;  // then those who have not answered are out

  struct Addressed {
    std::string address;
    Beat beat;
  };
  struct Output {
    std::vector<Addressed> beats;
    std::set<std::string> announce_to;  // addresses that must get view()
  };

  Membership(Member self, Roster roster, Instant now);

  void receive(const Beat& beat, Instant now);
  void receive(const View& view, Instant now);
  [[nodiscard]] Output step(Instant now);

  [[nodiscard]] Instant wake_at() const;
  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] std::size_t own_index() const { return own_index_; }

 private:
  struct RollCall {
    Instant started;
    Instant ask_at;
    std::map<std::string, Beat> answers;
  };

  void adopt(View view, Instant now);
  void send_beats(Instant now);
  void ask(const std::string& address, Instant now);
  void note_answer(const Beat& beat, Instant now);
  void start_roll_call(Instant now);
  void continue_roll_call(RollCall& call, Instant now);
  void conclude(std::vector<Member> present, bool must_announce, Instant now);
  [[nodiscard]] bool is_welcome(const Member& member, Instant now) const;
  [[nodiscard]] Beat own_beat() const;

  Member self_;
  Roster roster_;
  View view_;
  std::size_t own_index_ = 0;
  std::uint64_t highest_epoch_ = 0;
  std::map<std::size_t, Instant> last_heard_;  // by in-neighbour
  std::vector<std::string> absent_nearby_;     // addresses
  Instant beat_at_;
  std::optional<RollCall> roll_call_;
  FlapDamper damper_;
  Output output_;
};

}  // namespace prorata
