#include "wire/roles.hpp"

#include <algorithm>

#include "wire/codec.hpp"

namespace prorata {
namespace {

template <typename... Kinds>
bool is_one_of(const Body& body) {
  return (std::holds_alternative<Kinds>(body) || ...);
}

// Not for a Pull, with which any sink may read the manifest that another has stored.
std::optional<Stamp> job_acted_on(const Body& body) {
  if (const auto* proposal = std::get_if<Propose>(&body)) return proposal->request;
  if (const auto* list = std::get_if<List>(&body); list != nullptr && list->entry) return list->request;
  if (const auto* open = std::get_if<Open>(&body)) return open->receipt.job;
  if (const auto* receipt = std::get_if<Receipt>(&body)) return receipt->job;
  if (const auto* pieces = std::get_if<Pieces>(&body)) return pieces->job;
  if (const auto* close = std::get_if<Close>(&body)) return close->job;
  return std::nullopt;
}

struct HighestCounter {
  std::uint64_t operator()(const Gossip& gossip) const { return gossip.pass; }
  std::uint64_t operator()(const View& view) const { return view.id.epoch; }
  std::uint64_t operator()(const Entry& entry) const { return std::max(entry.version.time, entry.revision.time); }
  std::uint64_t operator()(const List& list) const { return list.entry ? (*this)(*list.entry) : 0; }

  std::uint64_t operator()(const Heartbeat& heartbeat) const {
    return std::max(heartbeat.beat.view.epoch, heartbeat.standing ? heartbeat.standing->pass : 0);
  }

  std::uint64_t operator()(const CatalogUpdate& update) const {
    std::uint64_t highest = 0;
    for (const Entry& entry : update.entries) highest = std::max(highest, (*this)(entry));
    return highest;
  }

  std::uint64_t operator()(const auto& /*other*/) const { return 0; }
};

}  // namespace

void require_fitting_sender(const Message& message) {
  const Body& body = message.body;
  const bool is_between_agents = is_one_of<Heartbeat, View, Gossip, Farewell, CatalogUpdate, Ask, Give>(body);
  const auto* list = std::get_if<List>(&body);
  const bool is_from_node =
      is_between_agents || message.is_for_sink || (list != nullptr && list->verb == Verb::withhold);
  require(!is_from_node || !message.sender.name.empty(), "messages between agents from nodes alone");
  const std::optional<Stamp> job = message.is_for_sink ? std::nullopt : job_acted_on(body);
  require(!job || job->sink == message.sender.id, "a job of the sender's own");
  // A version that is ahead of every clock could never be replaced.
  if (is_one_of<List, CatalogUpdate>(body)) {
    require(std::visit(HighestCounter{}, body) <= message.clock, "a version that its sender's clock has reached");
  }
}

std::uint64_t highest_counter(const Message& message) {
  return std::max(message.clock, std::visit(HighestCounter{}, message.body));
}

}  // namespace prorata
