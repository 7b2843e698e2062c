#include "sink/catalog/manifest_download.hpp"

#include <algorithm>
#include <deque>

#include "sink/runtime/timing.hpp"
#include "wire/codec.hpp"

namespace prorata {
namespace {

class AttachmentDownload {
 public:
  AttachmentDownload(Session& session, const Attachment& wanted)
      : session_(session),
        wanted_(wanted),
        bytes_(Bytes::allocate(wanted.bytes)),
        download_(cut_of_manifest(wanted.bytes)) {
    for (const std::string& name : wanted.holders) {
      if (const std::optional<std::size_t> node = session.find(name)) sources_.push_back(*node);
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
      sources_.push_back(sources_.front());
      sources_.pop_front();
      download_.requests.clear();
      turn_began = session_.now();
    }
    for (const std::size_t node : sources_) losses += session_.describe(node, session_.trouble_of(node));
    co_return std::nullopt;
  }

 private:
  void ask() {
    std::vector<Piece> pieces = download_.request(std::span(&attachment, 1), ++sequence_);
    if (pieces.empty()) return;
    session_.send(sources_.front(), Pull{.job = wanted_.id, .sequence = sequence_, .pieces = std::move(pieces)});
  }

  void drop(std::size_t node, const std::string& why, std::string& losses) {
    if (std::erase(sources_, node) > 0) losses += session_.describe(node, why);
    download_.requests.clear();
  }

  // Returns whether the letter brought the download nearer to an end.
  bool take(const NodeMessage& incoming, std::string& losses) {
    if (std::ranges::count(sources_, incoming.node) == 0) return false;
    if (const auto* refusal = incoming.as<Refusal>(); refusal != nullptr && refusal->job == wanted_.id) {
      drop(incoming.node, refusal->text, losses);
      return true;
    }
    const auto* delivery = incoming.as<Pieces>();
    if (delivery == nullptr || delivery->job != wanted_.id || is_complete_) return false;
    try {
      download_.accept(
          *delivery, incoming.message.payload, [&](BlockId) { return bytes_; }, [&](BlockId) { is_complete_ = true; });
      require(!is_complete_ || !wanted_.hash || hash_of(bytes_.span()) == wanted_.hash,
              "a manifest that matches its hash");
    } catch (const Malformed&) {
      is_complete_ = false;
      drop(incoming.node, "its copy of the manifest is damaged", losses);
    }
    return true;
  }

  Session& session_;
  const Attachment& wanted_;
  Bytes bytes_;
  Download download_;
  std::deque<std::size_t> sources_;
  std::uint64_t sequence_ = 0;
  bool is_complete_ = false;
};

}  // namespace

Task<std::optional<Bytes>> download(Session& session, const Attachment& wanted, std::string& losses) {
  AttachmentDownload transfer(session, wanted);
  std::optional<Bytes> bytes = co_await transfer.run(losses);
  co_return bytes;
}

Task<std::optional<Manifest>> download_manifest(Session& session, const Entry& entry, std::size_t part,
                                                std::string& losses) {
  const Part& stored = entry.parts.at(part);
  const Attachment wanted{
      .id = stored.id, .bytes = stored.manifest_bytes, .hash = stored.manifest_hash, .holders = stored.holders};
  const std::optional<Bytes> bytes = co_await download(session, wanted, losses);
  if (!bytes) co_return std::nullopt;
  Manifest manifest = decode_manifest(bytes->span());
  const auto shape = std::pair(manifest.layout.rows, manifest.metadata.checksums.size());
  require(shape == (part == 1 ? std::pair(entry.columns, entry.rows) : std::pair(entry.rows, entry.columns)) &&
              manifest.metadata.precision == entry.precision && manifest.layout.holders == stored.holders.size(),
          "a manifest that suits its entry");
  co_return manifest;
}

SourcePart whole_source(const Part& part, const Manifest& manifest) {
  return {.part = part.id,
          .surviving = {.layout = manifest.layout, .held = std::vector<bool>(manifest.layout.blocks(), true)},
          .holders = part.holders,
          .precision = manifest.metadata.precision,
          .depth = manifest.metadata.checksums.size()};
}

}  // namespace prorata
