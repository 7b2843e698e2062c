#include "sink/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "sink/operands.hpp"
#include "sink/poll.hpp"

namespace prorata {
namespace {

using ListPoll = Poll<List, Listing>;

constexpr Duration patience = 1s;

// What the agents that know one version of a name say about it.
struct Evidence {
  Entry entry;
  std::size_t witnesses = 0;
  std::vector<std::vector<std::size_t>> blocks;  // by part and stripe

  void add(const Listed& listed) {
    if (witnesses > 0 && listed.entry.version < entry.version) return;
    if (witnesses == 0 || listed.entry.version > entry.version)
      *this = {.entry = listed.entry, .witnesses = 0, .blocks = {}};
    ++witnesses;
    blocks.resize(entry.parts.size());
    for (std::size_t part = 0; part < std::min(blocks.size(), listed.stripes.size()); ++part) {
      const std::vector<bool>& held = listed.stripes[part];
      blocks[part].resize(std::max(blocks[part].size(), held.size()));
      for (std::size_t stripe = 0; stripe < held.size(); ++stripe) blocks[part][stripe] += held[stripe] ? 1U : 0U;
    }
  }

  [[nodiscard]] int can_lose() const {
    // A matrix without entries lives in the catalog alone.
    int spare = entry.parts.empty() ? static_cast<int>(witnesses) - 1 : static_cast<int>(Code::parity_max);
    for (std::size_t part = 0; part < blocks.size(); ++part) {
      const std::size_t fewest = blocks[part].empty() ? 0 : std::ranges::min(blocks[part]);
      spare = std::min(spare, static_cast<int>(fewest) - static_cast<int>(entry.parts[part].code.k));
    }
    return std::max(spare, -1);
  }

  [[nodiscard]] Sighting sighting() const { return {.entry = entry, .info = info_of(entry, can_lose())}; }
};

std::map<std::string, Evidence> weigh(const ListPoll& poll) {
  std::map<std::string, Evidence> by_name;
  for (const std::optional<Listing>& listing : poll.answers()) {
    if (!listing) continue;
    for (const Listed& listed : listing->entries) by_name[listed.entry.name].add(listed);
  }
  return by_name;
}

// A majority that names the same usable version need not wait for an agent that may be frozen.
bool is_conclusive(const Session& session, const ListPoll& poll, const std::string& name) {
  const Evidence evidence = weigh(poll)[name];
  return 2 * evidence.witnesses > session.size() && !evidence.entry.removed && evidence.can_lose() >= 0;
}

}  // namespace

MatrixInfo info_of(const Entry& entry, int can_lose) {
  return {.name = entry.name,
          .rows = entry.rows,
          .columns = entry.columns,
          .precision = entry.precision,
          .has_transpose = entry.has_transpose,
          .can_lose = can_lose};
}

Task<std::vector<MatrixInfo>> list(Session& session) {
  ListPoll poll(session, {});
  co_await poll.hear_all(patience);
  poll.require_an_answer();
  std::vector<MatrixInfo> matrices;
  for (const auto& [name, evidence] : weigh(poll)) {
    if (!evidence.entry.removed) matrices.push_back(evidence.sighting().info);
  }
  co_return matrices;
}

Task<std::optional<Sighting>> look_up(Session& session, std::string name) {
  require_matrix_name(name);
  const Instant started = session.now();
  ListPoll poll(session, {.request = {}, .name = name, .publish = {}});
  while (!poll.has_heard_all(patience) && !poll.is_hopeless() && !is_conclusive(session, poll, name))
    co_await poll.next();
  poll.require_an_answer();
  // Those who are merely a little later than the majority may know better, and count towards can_lose.
  const Instant deadline = session.now() + std::clamp<Duration>(session.now() - started, 20ms, patience);
  while (!poll.has_heard_all(patience) && session.now() < deadline) co_await poll.next(deadline);
  const Evidence evidence = weigh(poll)[name];
  co_return evidence.witnesses > 0 ? std::optional(evidence.sighting()) : std::nullopt;
}

Task<std::optional<int>> publish(Session& session, Entry& entry) {
  entry.version = session.new_stamp();
  const int whole = entry.parts.empty() ? 0 : static_cast<int>(entry.parts.front().code.r);
  for (bool is_first = true;; is_first = false) {
    ListPoll poll(session, {.request = {}, .name = entry.name, .publish = entry});
    const auto is_whole = [&] {
      const Evidence evidence = weigh(poll)[entry.name];
      return !entry.parts.empty() && evidence.entry.version == entry.version && evidence.can_lose() >= whole;
    };
    while (!poll.has_heard_all(patience) && !poll.is_hopeless() && !is_whole()) co_await poll.next();
    poll.require_an_answer();
    const Evidence evidence = weigh(poll)[entry.name];
    if (evidence.entry.version > entry.version) co_return 0;  // it has had its moment, and lost a race
    if (evidence.entry.version == entry.version && (evidence.can_lose() >= whole || !is_first))
      co_return evidence.can_lose();
    if (!is_first) co_return std::nullopt;
    // Holders that would not take it from us take it from a neighbour that did.
    for (const Instant again = session.now() + Session::tick_period; session.now() < again;)
      co_await session.wait_until(again);
  }
}

Task<Nothing> remove(Session& session, std::string name) {
  const std::optional<Sighting> found = co_await look_up(session, name);
  if (!found || found->entry.removed) throw_not_found(name);
  Entry tombstone{.name = name, .version = {}, .removed = true, .parts = {}};
  co_await publish(session, tombstone);
  co_return Nothing{};
}

void throw_not_found(const std::string& name) {
  throw NotFound(
      fmt::format("no matrix is stored as {}; 'prorata ls' lists them, and 'prorata put' stores one", quote(name)));
}

}  // namespace prorata
