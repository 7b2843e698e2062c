#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/numbers.hpp"

namespace prorata {

// What ratio consensus spreads. Each field's sum over all agents and links never changes.
struct Mass {
  double work = 0;    // y: queued work plus demand
  double rate = 0;    // z
  double demand = 0;  // the demand alone, from which each agent learns how precise the result must be
};

struct RatioRange {
  double lo = -infinity;
  double hi = infinity;
};

// The only message of ratio consensus. An agent sends the same Push on all of its out-links.
struct Push {
  std::uint64_t round = 0;  // orders the pushes and paces the receiver
  Mass total;               // all that was ever sent on this link, so a later push repairs a lost one
  std::uint64_t window = 0;
  std::uint64_t hops = 0;
  RatioRange range;
  bool settled = false;  // then range.hi is the result
};

// All that an agent needs to know of the overlay.
struct Position {
  std::size_t in_degree = 0;
  std::size_t out_degree = 0;
  std::size_t diameter = 0;
};

// One agent's part in running-sum ratio consensus (Charalambous et al.), with a stopping rule that stays
// sound under delay, loss, duplication and reordering. It settles on T with
//
//     sum(work) / sum(rate)  <=  T  <=  (1 + tolerance) * sum(work) / sum(rate).
//
// Hand it all pushes that have arrived, call advance(), and send push() to every out-neighbour if that
// returned true. Send push() again from time to time, in case it was lost. docs/consensus.md has the proof.
class RatioConsensus {
 public:
  RatioConsensus(Position position, Mass own, double tolerance);

  // Returns false, and ignores the push, if no correct neighbour could have sent it after its earlier ones.
  bool receive(std::size_t in_link, const Push& push);
  [[nodiscard]] bool advance();

  [[nodiscard]] const Push& push() const { return push_; }
  [[nodiscard]] std::optional<double> result() const;
  [[nodiscard]] std::optional<double> estimate() const;  // the result, or else the ratio held, if there is one

 private:
  struct InLink {
    Push latest;
    Mass absorbed;
  };

  void absorb();
  void advance_window();
  void split();
  void settle(double ratio);
  [[nodiscard]] RatioRange held_ratio() const;
  [[nodiscard]] bool is_narrow(RatioRange range) const;

  Position position_;
  double tolerance_;
  Mass held_;
  RatioRange held_in_window_;  // of every ratio held since this window began
  std::vector<InLink> in_links_;
  Push push_;
};

}  // namespace prorata
