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
  [[nodiscard]] std::size_t further_rounds() const { return further_rounds_.size(); }
  [[nodiscard]] std::size_t chunks_continued() const { return continued_.size(); }
  [[nodiscard]] std::size_t offers_withdrawn() const { return withdrawn_.size(); }

 private:
  void inspect(std::size_t agent, const Agent::Effects& effects);
  void count(const Message& message);
  void inspect_share(std::size_t agent, const Status& status);

  sim::World& world_;
  std::map<ViewId, View> views_;
  std::set<Stamp> revisions_;
  std::map<std::uint64_t, std::set<Stamp>> open_rounds_;  // by sink
  std::set<Stamp> further_rounds_;
  std::set<Stamp> continued_;
  std::set<Stamp> withdrawn_;
  std::size_t pieces_passed_on_ = 0;
  std::map<std::tuple<ViewId, std::uint64_t, std::string>, double> capacities_;  // by view, pass and name
};

}  // namespace prorata::test
