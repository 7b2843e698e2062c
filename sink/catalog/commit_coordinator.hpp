#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string>

#include "sink/runtime/assignment.hpp"
#include "sink/runtime/open_job.hpp"
#include "wire/manifest.hpp"

namespace prorata {

// The sink's side of one attempt at a two-phase commit of an Entry; CommitParticipant is the holders' side. add() opens
// a job for each part, fill() waits for the holders to get their blocks, and commit() prepares and publishes the entry.
class CommitCoordinator {
 public:
  static constexpr std::size_t attempts_max = 4;

  explicit CommitCoordinator(Session& session) : session_(session) {}

  // Adds a part, whose blocks come from an encoder or from another layout. `holders` belong to the new layout.
  void add(Manifest manifest, const Assignment& holders, std::variant<Encoder*, SourcePart> from);

  // Waits until all holders have their blocks, on disk if they have one. Returns false if a holder is lost.
  Task<bool> fill(const char* phase);

  // Gives `entry` the parts and publishes it. Returns how many agents the matrix can lose, or nullopt on failure.
  Task<std::optional<int>> commit(Entry& entry);

  [[nodiscard]] const Manifest& manifest(std::size_t part) const { return manifests_.at(part); }

  // After a failure
  [[nodiscard]] std::string losses() const;
  [[nodiscard]] std::set<NodeId> refusers(std::optional<Refusal::Reason> reason = {}) const;

 private:
  Session& session_;
  std::deque<Manifest> manifests_;  // the jobs refer to these
  std::deque<OpenJob> jobs_;
  std::vector<Part> parts_;
};

// Has the agents agree on the assignment for a stored matrix of this size.
Task<Assignment> agree_on_lasting_shares(Session& session, std::size_t rows, std::size_t columns,
                                         std::set<NodeId> excluded);

}  // namespace prorata
