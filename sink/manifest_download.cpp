#include "sink/manifest_download.hpp"

#include <deque>

#include "wire/codec.hpp"

namespace prorata {
namespace {

// How long a holder may be silent before the next is asked. It doubles each time, since the link may be slow.
constexpr Duration first_patience = 40ms;
constexpr Duration patience_max = 1500ms;
constexpr Duration silence_max = 2 * Session::silence_max;

class ManifestDownload {
 public:
  ManifestDownload(Session& session, const Part& part)
      : session_(session), part_(part), bytes_(Bytes::allocate(part.manifest_bytes)), download_(cut()) {
    for (const std::string& name : part.holders) {
      if (const std::optional<std::size_t> node = session.find(name)) sources_.push_back(*node);
    }
  }

  Task<std::optional<Manifest>> run(std::string& losses) {
    Instant heard_at = session_.now();
    Instant turn_began = heard_at;
    for (Duration patience = first_patience; !sources_.empty() && session_.now() - heard_at < silence_max;) {
      ask();
      const std::vector<Letter> letters = co_await session_.wait_until(turn_began + patience);
      for (const Letter& letter : letters) {
        if (take(letter, losses)) turn_began = heard_at = session_.now();
      }
      if (is_complete_) co_return decode_manifest(bytes_.span());
      if (sources_.empty() || session_.now() < turn_began + patience) continue;
      if (!session_.is_lost(sources_.front())) patience = std::min(2 * patience, patience_max);
      sources_.push_back(sources_.front());
      sources_.pop_front();
      download_.give_up_requests();
      turn_began = session_.now();
    }
    for (const std::size_t node : sources_) losses += session_.describe(node, session_.trouble_of(node));
    co_return std::nullopt;
  }

 private:
  [[nodiscard]] Cut cut() const { return cut_of_manifest(part_.manifest_bytes); }

  void ask() {
    std::vector<Piece> pieces = download_.request(std::span(&attachment, 1), ++sequence_);
    if (pieces.empty()) return;
    session_.send(sources_.front(), Pull{.job = part_.id, .sequence = sequence_, .pieces = std::move(pieces)});
  }

  void drop(std::size_t node, const std::string& why, std::string& losses) {
    if (std::erase(sources_, node) > 0) losses += session_.describe(node, why);
    download_.give_up_requests();
  }

  // Returns whether the letter brought the download nearer to an end.
  bool take(const Letter& letter, std::string& losses) {
    if (const auto* refusal = letter.as<Refusal>(); refusal != nullptr && refusal->job == part_.id) {
      drop(letter.node, refusal->text, losses);
      return true;
    }
    const auto* delivery = letter.as<Pieces>();
    if (delivery == nullptr || delivery->job != part_.id || is_complete_) return false;
    try {
      download_.accept(
          *delivery, letter.message.payload, [&](Block) { return bytes_; }, [&](Block) { is_complete_ = true; });
      require(!is_complete_ || hash_of(bytes_.span()) == part_.manifest_hash, "a manifest that matches its hash");
    } catch (const Malformed&) {
      is_complete_ = false;
      drop(letter.node, "its copy of the manifest is damaged", losses);
    }
    return true;
  }

  Session& session_;
  const Part& part_;
  Bytes bytes_;
  Download download_;
  std::deque<std::size_t> sources_;
  std::uint64_t sequence_ = 0;
  bool is_complete_ = false;
};

}  // namespace

Task<std::optional<Manifest>> download_manifest(Session& session, const Part& part, std::string& losses) {
  ManifestDownload download(session, part);
  std::optional<Manifest> manifest = co_await download.run(losses);
  co_return manifest;
}

}  // namespace prorata
