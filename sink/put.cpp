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

// One try at getting every part's blocks to their holders.
class Staging {
 public:
  Staging(Session& session, std::vector<Encoder>& encoders, Allotment& allotment) : session_(session) {
    for (Encoder& encoder : encoders) {
      Manifest& manifest = manifests_.emplace_back();
      manifest.survey = encoder.survey();
      // Holders need room for the manifest too, whose size in turn depends a little on the layout.
      Bytes encoded;
      for (std::size_t reserved = 0; encoded.empty() || encoded.size() > reserved;) {
        reserved = encoded.size() + 64;
        const LayoutRequest request{.rows = manifest.survey.exponents.size(), .row_bytes = encoder.row_bytes()};
        manifest.layout = lay_out(session, allotment, request, reserved, encoders.size());
        manifest.shares.clear();
        for (const Offer& offer : allotment.offers) manifest.shares.push_back(offer.claim);
        encoded = encode_manifest(manifest);
      }
      jobs_.emplace_back(session,
                         upload_spec(session, Action::store, manifest.layout, allotment.nodes, encoder, encoded));
      total_bytes_ += manifest.layout.blocks() * manifest.layout.block_rows * encoder.row_bytes();
    }
  }

  // Whether all holders hold all their blocks. They say so twice: the first word may be older than its lease.
  Task<bool> upload() {
    std::vector<std::uint64_t> after(jobs_.size());
    const bool is_held = co_await await_holders(after);
    if (!is_held) co_return false;
    std::ranges::transform(jobs_, after.begin(), &OpenJob::last_receipt);
    const bool is_still_held = co_await await_holders(after);
    co_return is_still_held;
  }

  // Moves the name to the uploaded parts, and says whether the holders let it.
  Task<bool> commit(Stored& stored) {
    stored.entry.parts.clear();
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
    const std::optional<int> can_lose = co_await publish(session_, stored.entry);
    if (!can_lose) co_return false;
    stored.info.can_lose = *can_lose;
    for (std::size_t part = 0; part < manifests_.size(); ++part) stored.parts.at(part).emplace(manifests_[part]);
    co_return true;
  }

  // Says why it failed, and adds those that refused to `shunned`.
  std::string blame(std::set<std::size_t>& shunned) const {
    for (const OpenJob& job : jobs_) job.add_refusers_to(shunned);
    for (const OpenJob& job : jobs_) {
      if (std::string losses = job.describe_lost(); !losses.empty()) return losses;
    }
    return " the holders' leases ran out";
  }

 private:
  // `after` has a receipt's number for each job.
  Task<bool> await_holders(const std::vector<std::uint64_t>& after) {
    for (bool is_first = true;; is_first = false) {
      std::size_t served = 0;
      bool is_held = true;
      for (std::size_t part = 0; part < jobs_.size(); ++part) {
        OpenJob& job = jobs_[part];
        job.refresh();
        if (std::ranges::any_of(job.progress.paces, &Pace::lost)) co_return false;
        for (std::size_t holder = 0; holder < job.spec().layout.holders; ++holder) {
          if (is_first || job.is_receipt_due(holder)) job.publish(holder);
        }
        is_held = is_held && job.is_held_after(after[part]);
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

  Session& session_;
  std::deque<Manifest> manifests_;  // the jobs refer to these
  std::deque<OpenJob> jobs_;
  std::size_t total_bytes_ = 0;
};

Task<Nothing> store(Session& session, Stored& stored, MatrixView a) {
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
  Proposal proposal{.message = {.request = {}, .demand = work_of(a.rows, a.columns, 1), .kind = {}},
                    .grace = agreement_grace,
                    .shunned = {}};
  std::string losses;
  for (std::size_t attempt = 0; attempt < attempts_max; ++attempt) {
    Allotment allotment = co_await allot(session, proposal);
    if (allotment.nodes.empty()) break;
    Staging staging(session, encoders, allotment);
    bool is_done = co_await staging.upload();
    if (is_done) is_done = co_await staging.commit(stored);
    if (is_done) {
      stored.warnings = std::move(allotment.warnings);
      co_return Nothing{};
    }
    losses = staging.blame(proposal.shunned);
  }
  throw ClusterError(fmt::format("{} could not be uploaded, and what was stored stays; at the last attempt:{}",
                                 quote(stored.entry.name), losses));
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
    const std::optional<int> can_lose = co_await publish(session, stored->entry);
    stored->info.can_lose = can_lose.value_or(-1);
  } else {
    co_await store(session, *stored, a);
  }
  if (stored->info.can_lose < 0) {
    throw ClusterError(fmt::format("too many agents were lost just as {} was stored; put it again", quote(name)));
  }
  co_return stored;
}

}  // namespace prorata
