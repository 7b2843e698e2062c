#pragma once

#include <set>

#include "agent/transfer/puller.hpp"

namespace prorata {

// The objects of one Content that a job gets from its sink, each into a place that has been set aside for it.
class Download {
 public:
  Download(Stamp job, Content content, const Chunking& chunking, std::set<ObjectId> objects, Reassembly::Place place,
           Reassembly::Completed completed = {}, std::optional<Strips> strips = {})
      : puller_(job.sink, {.job = job, .content = content, .owner = job, .piece_bytes = chunking.piece_bytes}),
        reassembly_(chunking, strips),
        missing_(std::move(objects)),
        place_(std::move(place)),
        completed_(std::move(completed)) {}

  // Pulls the objects in `wanted` that are missing, in that order.
  void pull(const auto& wanted, Instant now, Outbox& outbox) {
    std::vector<ObjectId> objects;
    std::ranges::copy_if(wanted, std::back_inserter(objects), [&](ObjectId object) { return !has(object); });
    if (!missing_.empty()) puller_.pull(objects, reassembly_, now, outbox);
  }

  // Ignores an answer that belongs to another transfer.
  void receive(const Sender& from, const Pieces& answer, const Bytes& payload, Instant now) {
    if (!puller_.expects(from, answer)) return;
    accept(answer.pieces, payload);
    puller_.note(answer, now);
  }

  // Takes pieces from any peer. A complete object is never written again, because a running batch may be reading it.
  void accept(std::span<const Piece> pieces, const Bytes& payload) {
    reassembly_.accept(
        pieces, payload, [&](ObjectId object) { return has(object) ? Bytes() : place_(object); },
        [&](ObjectId object) { complete(object); });
  }

  void complete(ObjectId object) {
    missing_.erase(object);
    if (completed_) completed_(object);
  }

  [[nodiscard]] bool has(ObjectId object) const { return !missing_.contains(object); }
  [[nodiscard]] std::size_t missing() const { return missing_.size(); }
  [[nodiscard]] bool is_window_full() const { return !missing_.empty() && puller_.is_full(); }
  [[nodiscard]] const Reassembly& reassembly() const { return reassembly_; }

 private:
  Puller puller_;
  Reassembly reassembly_;
  std::set<ObjectId> missing_;
  Reassembly::Place place_;
  Reassembly::Completed completed_;
};

}  // namespace prorata
