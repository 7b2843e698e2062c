#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string>

#include "sink/runtime/assignment.hpp"
#include "sink/runtime/open_job.hpp"
#include "wire/manifest.hpp"

namespace prorata {

// One try at getting the blocks of an entry's parts to their holders, and then moving its name to them.
class CommitCoordinator {
 public:
  static constexpr std::size_t attempts_max = 4;

  explicit CommitCoordinator(Session& session) : session_(session) {}

  // Adds a part, whose blocks come from an encoder or from another layout. `holders` are those of its own layout.
  void add(Manifest manifest, const Assignment& holders, std::variant<Encoder*, SourcePart> from);

  // Whether all holders have all their blocks, on disk if they have one.
  Task<bool> fill(const char* phase);

  // Gives `entry` these parts and publishes it. Returns how many agents it can lose, or nothing if that failed.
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

// The allotment for a layout that will last, of a matrix of this size.
Task<Assignment> agree_on_lasting_shares(Session& session, std::size_t rows, std::size_t columns,
                                         std::set<NodeId> excluded);

}  // namespace prorata
