#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/allotment.hpp"
#include "sink/catalog.hpp"
#include "sink/open_job.hpp"
#include "sink/operands.hpp"
#include "sink/stored.hpp"

namespace prorata {
namespace {

// A layout lasts, so it is worth waiting longer for than a one-shot job's.
constexpr Duration agreement_grace = 1500ms;
constexpr std::size_t attempts_max = 4;

// More than the encoded manifest can take.
std::size_t manifest_bytes_max(const Survey& survey, std::size_t holders) {
  const std::size_t blocks =
      std::min(limits::blocks, (Code::parity_max + 1) * (survey.exponents.size() + Code::data_max));
  return 256 + (3 * survey.exponents.size()) + (sizeof(Checksums) * survey.checksums.size()) +
         (18 * survey.patches.size()) + (8 * holders) + std::min(2 * blocks, 512 * holders);
}

// One try at getting every part's blocks to their holders.
class Staging {
 public:
  Staging(Session& session, std::vector<Encoder>& encoders, Allotment& allotment) : session_(session) {
    for (Encoder& encoder : encoders) {
      const Survey& survey = encoder.survey();
      Manifest& manifest = manifests_.emplace_back();
      manifest.layout = lay_out(session, allotment, {.rows = survey.exponents.size(), .row_bytes = encoder.row_bytes()},
                                manifest_bytes_max(survey, allotment.nodes.size()), encoders.size());
      manifest.survey = survey;
      for (const Offer& offer : allotment.offers) manifest.shares.push_back(offer.claim);
      jobs_.emplace_back(session, upload_spec(session, Action::store, manifest.layout, allotment.nodes, encoder,
                                              encode_manifest(manifest)));
      total_bytes_ += manifest.layout.blocks() * manifest.layout.block_rows * encoder.row_bytes();
    }
  }

  // Whether all holders hold all their blocks. If not, `losses` says who was lost.
  Task<bool> run(std::string& losses) {
    for (;;) {
      std::size_t served = 0;
      bool is_held = true;
      for (OpenJob& job : jobs_) {
        job.refresh();
        for (std::size_t holder = 0; holder < job.spec().layout.holders; ++holder) {
          if (job.is_receipt_due(holder)) job.publish(holder);
          is_held = is_held && job.holds_all(holder);
        }
        losses = job.describe_lost();
        if (!losses.empty()) co_return false;
        served += job.bytes_served();
      }
      if (is_held) co_return true;
      session_.activity = {.phase = "uploading", .fraction = std::min(1.0, real(served) / real(total_bytes_))};
      const std::vector<Letter> letters = co_await session_.wait_until(session_.now() + 20ms);
      for (const Letter& letter : letters) {
        for (OpenJob& job : jobs_) job.take(letter);
      }
    }
  }

  // Moves the name to the uploaded parts.
  Task<Nothing> commit(Stored& stored) {
    for (OpenJob& job : jobs_) {
      const JobSpec& spec = job.spec();
      stored.entry.parts.push_back({.id = job.id(),
                                    .manifest_bytes = spec.attachment.size(),
                                    .manifest_hash = hash_of(spec.attachment.span()),
                                    .code = spec.layout.code,
                                    .holders = spec.names});
      // Once any agent has the entry, the old version is gone, and no holder may be told to drop the new one.
      job.release();
    }
    const Sighting sighting = co_await publish(session_, stored.entry);
    if (sighting.entry.version == stored.entry.version) stored.info = sighting.info;
    for (std::size_t part = 0; part < manifests_.size(); ++part) stored.parts.at(part).emplace(manifests_[part]);
    co_return Nothing{};
  }

 private:
  Session& session_;
  std::deque<Manifest> manifests_;  // the jobs refer to these
  std::deque<OpenJob> jobs_;
  std::size_t total_bytes_ = 0;
};

Task<Nothing> upload(Session& session, Stored& stored, MatrixView a) {
  std::vector<Encoder> encoders;
  for (std::size_t part = 0; part < (stored.entry.has_transpose ? 2U : 1U); ++part) {
    const RowSelection rows{.matrix = part == 0 ? a : a.transposed()};
    Encoder encoder = co_await survey(session, rows, a.precision);
    if (encoder.survey().patches.size() > limits::patches) {
      throw InputError(fmt::format("{} has more than {} entries that are not finite; replace them",
                                   quote(stored.entry.name), limits::patches));
    }
    encoders.push_back(std::move(encoder));
  }
  const Proposal proposal{.message = {.request = {}, .demand = work_of(a.rows, a.columns, 1), .kind = {}},
                          .grace = agreement_grace,
                          .shunned = {}};
  std::string losses;
  for (std::size_t attempt = 0; attempt < attempts_max; ++attempt) {
    Allotment allotment = co_await allot(session, proposal);
    Staging parts(session, encoders, allotment);
    const bool is_held = co_await parts.run(losses);
    if (!is_held) continue;
    co_await parts.commit(stored);
    stored.warnings = std::move(allotment.warnings);
    stored.warnings.erase(std::ranges::unique(stored.warnings).begin(), stored.warnings.end());
    co_return Nothing{};
  }
  throw ClusterError(fmt::format("{} could not be uploaded in {} attempts, and what was stored stays; last of all:{}",
                                 quote(stored.entry.name), attempts_max, losses));
}

}  // namespace

Task<std::shared_ptr<Stored>> put(Session& session, std::string name, MatrixView a, bool with_transpose) {
  require_matrix_name(name);
  require_within_limits(a);
  auto stored = std::make_shared<Stored>();
  stored->entry = {.name = name,
                   .version = {},
                   .precision = a.precision,
                   .rows = a.rows,
                   .columns = a.columns,
                   .parts = {},
                   .has_transpose = with_transpose};
  stored->info = info_of(stored->entry, 0);
  if (a.rows == 0 || a.columns == 0) {
    co_await look_up(session, name);
    const Sighting sighting = co_await publish(session, stored->entry);
    stored->info.can_lose = sighting.info.can_lose;
  } else {
    co_await upload(session, *stored, a);
  }
  if (stored->info.can_lose < 0) {
    throw ClusterError(fmt::format("too many agents were lost just as {} was stored; put it again", quote(name)));
  }
  co_return stored;
}

}  // namespace prorata
