#pragma once

#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <tuple>

#include "tools/simulator/engine/world.hpp"

namespace prorata::test {

class Violation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void demand(bool holds, const char* what) {
  if (!holds) throw Violation(what);
}

// Checks, at every step of every agent, what must hold whatever the faults.
class InvariantChecker {
 public:
  explicit InvariantChecker(sim::World& world);

  [[nodiscard]] std::size_t layouts_changed() const { return revisions_.size(); }
  [[nodiscard]] std::size_t pieces_passed_on() const { return pieces_passed_on_; }

 private:
  void inspect(std::size_t agent, const Agent::Effects& effects);
  void inspect_share(std::size_t agent, const Status& status);

  sim::World& world_;
  std::map<ViewId, View> views_;
  std::set<Stamp> revisions_;
  std::size_t pieces_passed_on_ = 0;
  std::map<std::tuple<ViewId, std::uint64_t, std::string>, double> capacities_;  // by view, pass and name
};

}  // namespace prorata::test
