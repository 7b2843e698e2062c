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

  // For a single part that arrives piece by piece: replaces it by one with more stripes. Lost holders stay left out.
  void extend(Manifest manifest, const Assignment& holders, Encoder& encoder, bool is_last);
  // Waits until the holders have their blocks, on disk if they have one. Returns false if more than `tolerated` are
  // lost. With a null `phase`, it leaves the session's activity alone.
  Task<bool> fill(const char* phase, std::size_t tolerated = 0);
  // Renews the leases of the filled jobs, until the task is destroyed.
  Task<void> keep_open();
  // Keeps the jobs from being closed. Once any agent commits, no Close may tell a holder to drop the new blocks.
  void release();

  // Gives `entry` the parts and publishes it. Returns how many agents the matrix can lose, or nullopt on failure.
  Task<std::optional<int>> commit(Entry& entry);

  [[nodiscard]] const Manifest& manifest(std::size_t part) const { return manifests_.at(part); }

  [[nodiscard]] const std::vector<Part>& parts() const { return parts_; }
  [[nodiscard]] bool is_complete() const { return lost_.empty(); }
  // What the remaining holders have of the only part, for another coordinator to lay out again. A holder that has
  // restarted since fill() may have its blocks on disk, or none.
  [[nodiscard]] SourcePart as_source(bool counts_on_the_restarted);

  // After a failure
  [[nodiscard]] std::string losses() const;
  [[nodiscard]] std::set<NodeId> refusers(std::optional<Refusal::Reason> reason = {}) const;

 private:
  // Opens the part's job. `spec` leaves out the blocks and the manifest.
  void open(Manifest manifest, const Assignment& holders, std::variant<UploadSpec, RelayoutSpec> spec,
            Encoder* encoder);
  void note_lost(OpenJob& job);
  [[nodiscard]] std::optional<double> fraction_done(const OpenJob& job) const;

  Session& session_;
  std::deque<Manifest> manifests_;  // the jobs refer to these
  std::deque<OpenJob> jobs_;
  std::vector<Part> parts_;
  std::set<HolderId> lost_;
  std::set<HolderId> restarted_;  // as keep_open() has seen
  std::string losses_;
};

}  // namespace prorata
