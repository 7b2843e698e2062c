#include "sink/catalog/manifest_download.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "sink/runtime/timing.hpp"
#include "wire/codec.hpp"

namespace prorata {
namespace {

// Small pieces show soon that a holder is answering, even on a slow link.
constexpr std::size_t download_piece_bytes = 32 * kibibyte;

class ObjectDownload {
 public:
  ObjectDownload(Session& session, const HeldObject& wanted)
      : session_(session),
        wanted_(wanted),
        bytes_(Bytes::allocate(wanted.bytes)),
        reassembly_({download_piece_bytes, wanted.bytes}) {
    for (const std::string& name : wanted.holders) {
      if (const std::optional<NodeId> node = session.find(name)) sources_.push_back(*node);
    }
  }

  Task<std::optional<Bytes>> run(std::string& losses) {
    Instant heard_at = session_.now();
    Instant turn_began = heard_at;
    for (Duration patience = timing::download_turn_min;
         !sources_.empty() && session_.now() - heard_at < timing::download_silence_max;) {
      ask();
      const std::vector<NodeMessage> messages = co_await session_.wait_until(turn_began + patience);
      for (const NodeMessage& incoming : messages) {
        if (take(incoming, losses)) turn_began = heard_at = session_.now();
      }
      if (is_complete_) co_return bytes_;
      if (sources_.empty() || session_.now() < turn_began + patience) continue;
      if (!session_.is_lost(sources_.front())) patience = std::min(2 * patience, timing::download_turn_max);
      pass_turn();
      turn_began = session_.now();
    }
    for (const NodeId node : sources_) losses += session_.describe(node, session_.trouble_of(node));
    co_return std::nullopt;
  }

 private:
  void ask() {
    std::vector<Piece> pieces = window_.add(single_object, reassembly_, ++sequence_);
    if (pieces.empty()) return;
    session_.send(sources_.front(),
                  Pull{wanted_.id, wanted_.content, wanted_.id, download_piece_bytes, sequence_, std::move(pieces)});
  }

  // After a whole round of turns, the sources are probed, and further turns go to those that answer. Otherwise silent
  // ones would use up most of the time, and a lost message or two would rule out the only one that is left.
  void pass_turn() {
    const auto is_present = [&](NodeId node) { return present_.contains(node); };
    std::ranges::rotate(sources_, sources_.begin() + 1);
    std::ranges::rotate(sources_, std::ranges::find_if(sources_, is_present));
    window_.clear();
    if (++turns_passed_ < sources_.size() || sources_.size() == 1) return;
    if (!probe_) probe_ = Probe{session_.new_stamp()};
    for (const NodeId node : sources_) {
      if (!is_present(node)) session_.send(node, *probe_);
    }
  }

  void drop(NodeId node, const std::string& why, std::string& losses) {
    if (std::erase(sources_, node) > 0) losses += session_.describe(node, why);
    window_.clear();
  }

  // Returns whether the message advanced the download.
  bool take(const NodeMessage& incoming, std::string& losses) {
    if (std::ranges::count(sources_, incoming.node) == 0) return false;
    if (const auto* status = incoming.as<Status>(); status != nullptr && probe_ && status->request == probe_->request)
      present_.insert(incoming.node);
    const auto* answer = incoming.as<Pieces>();
    if (answer == nullptr || answer->job != wanted_.id || is_complete_) return false;
    if (answer->state != Pieces::State::delivered) {
      drop(incoming.node, "it does not hold its blocks any more", losses);
      return true;
    }
    try {
      reassembly_.accept(
          answer->pieces, incoming.message.payload, [&](ObjectId) { return bytes_; },
          [&](ObjectId) { is_complete_ = true; });
      window_.settle(*answer);
      require(!is_complete_ || !wanted_.hash || hash_of(bytes_.span()) == wanted_.hash,
              "a manifest that matches its hash");
    } catch (const Malformed&) {
      is_complete_ = false;
      drop(incoming.node, "its copy of the manifest is damaged", losses);
    }
    return true;
  }

  Session& session_;
  const HeldObject& wanted_;
  Bytes bytes_;
  Reassembly reassembly_;
  PullWindow window_;
  std::deque<NodeId> sources_;
  std::size_t turns_passed_ = 0;
  std::optional<Probe> probe_;
  std::set<NodeId> present_;  // the sources that have answered it
  std::uint64_t sequence_ = 0;
  bool is_complete_ = false;
};

}  // namespace

Task<std::optional<Bytes>> download(Session& session, const HeldObject& wanted, std::string& losses) {
  ObjectDownload transfer(session, wanted);
  std::optional<Bytes> bytes = co_await transfer.run(losses);
  co_return bytes;
}

Task<std::optional<Manifest>> download_manifest(Session& session, const Entry& entry, std::size_t part,
                                                std::string& losses) {
  const Part& stored = entry.parts.at(part);
  const HeldObject wanted{.id = stored.id,
                          .bytes = stored.manifest_bytes,
                          .hash = stored.manifest_hash,
                          .holders = stored.manifest_holders.empty() ? stored.holders : stored.manifest_holders};
  const std::optional<Bytes> bytes = co_await download(session, wanted, losses);
  if (!bytes) co_return std::nullopt;
  Manifest manifest = decode_manifest(bytes->span());
  const auto shape = std::pair(manifest.rows(), manifest.metadata.columns);
  require(shape == (part == 1 ? std::pair(entry.columns, entry.rows) : std::pair(entry.rows, entry.columns)) &&
              manifest.metadata.precision == entry.precision && manifest.metadata.packing.storage == entry.storage &&
              manifest.layout.holders == stored.holders.size() && manifest.layout.is_sparse() == entry.is_sparse(),
          "a manifest that suits its entry");
  co_return manifest;
}

SourcePart whole_source(const Part& part, const Manifest& manifest) {
  return {.part = part.id,
          .surviving = {.layout = manifest.layout, .held = std::vector<bool>(manifest.layout.blocks(), true)},
          .holders = part.holders,
          .precision = manifest.metadata.precision,
          .depth = manifest.metadata.columns,
          .packing = manifest.metadata.packing};
}

}  // namespace prorata
