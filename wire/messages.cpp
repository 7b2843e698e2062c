#include "wire/messages.hpp"

#include <algorithm>

#include "wire/codec.hpp"

namespace prorata {
namespace {

template <typename... Kinds>
bool is_one_of(const Body& body) {
  return (std::holds_alternative<Kinds>(body) || ...);
}

bool is_for_nodes_only(const Body& body) {
  if (const auto* pull = std::get_if<Pull>(&body)) return !is_pulled_by_sinks(pull->content);
  if (const auto* request = std::get_if<CommitRequest>(&body)) return request->phase == CommitRequest::Phase::fence;
  return is_one_of<Heartbeat, View, Gossip, Farewell, CatalogDigests, CatalogUpdate>(body);
}

// The job whose sink alone may send this message. Any sink may pull a manifest, and any node may answer a Pull.
std::optional<Stamp> job_acted_on(const Message& message) {
  const Body& body = message.body;
  if (const auto* proposal = std::get_if<Propose>(&body)) return proposal->request;
  if (const auto* request = std::get_if<CommitRequest>(&body)) return request->request;
  if (const auto* open = std::get_if<Open>(&body)) return open->receipt.job;
  if (const auto* receipt = std::get_if<Receipt>(&body)) return receipt->job;
  if (const auto* pieces = std::get_if<Pieces>(&body); pieces != nullptr && message.sender.name.empty())
    return pieces->job;
  if (const auto* close = std::get_if<Close>(&body)) return close->job;
  if (const auto* end = std::get_if<CallEnd>(&body)) return end->call;
  if (const auto* drain = std::get_if<Drain>(&body)) return drain->request;
  if (const auto* pull = std::get_if<Pull>(&body); pull != nullptr && pull->content == Content::summa_evidence)
    return pull->owner;
  return std::nullopt;
}

// Otherwise one sink could commit or withdraw what another has uploaded.
bool is_made_by(const Entry& entry, std::uint64_t sink) {
  return (entry.revision == Stamp{} ? entry.version : entry.revision).sink == sink &&
         std::ranges::all_of(entry.parts, [&](const Part& part) { return part.id.sink == sink; });
}

struct HighestCounter {
  std::uint64_t operator()(const Gossip& gossip) const { return gossip.pass; }
  std::uint64_t operator()(const View& view) const { return view.id.epoch; }
  std::uint64_t operator()(const Entry& entry) const { return std::max(entry.version.time, entry.revision.time); }
  std::uint64_t operator()(const CommitRequest& request) const { return (*this)(request.entry); }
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

Body::Body() = default;
Body::Body(const Body& other) = default;
Body::Body(Body&& other) noexcept = default;
Body& Body::operator=(const Body& other) = default;
Body& Body::operator=(Body&& other) noexcept = default;
Body::~Body() = default;

// An agent cannot dial a sink, so a sink's Pull goes on the bulk lane to open the connection that the answer needs.
Lane lane_of(const Message& message) {
  const bool is_sinks_pull = is_one_of<Pull, Read>(message.body) && message.sender.name.empty();
  return is_sinks_pull || is_one_of<Open, Echo, Pieces, Results>(message.body) ? Lane::bulk : Lane::control;
}

void require_fitting_sender(const Message& message) {
  const Body& body = message.body;
  require(!message.sender.name.empty() || (!is_for_nodes_only(body) && !message.is_for_sink),
          "messages between agents from nodes alone");
  const std::optional<Stamp> job = message.is_for_sink ? std::nullopt : job_acted_on(message);
  require(!job || job->sink == message.sender.id, "a job of the sender's own");
  if (const auto* request = std::get_if<CommitRequest>(&body); request != nullptr && message.sender.name.empty())
    require(is_made_by(request->entry, message.sender.id), "an entry of the sender's own");
  // A version that is ahead of every clock could never be replaced.
  if (is_one_of<CommitRequest, CatalogUpdate>(body)) {
    require(std::visit(HighestCounter{}, body) <= message.clock, "a version that its sender's clock has reached");
  }
}

std::optional<Stamp> write_request_in(const Message& message) {
  const auto* open = std::get_if<Open>(&message.body);
  // The result of a SUMMA job serves only to be stored.
  const bool only_multiplies = open != nullptr && (std::holds_alternative<MultiplySpec>(open->spec) ||
                                                   std::holds_alternative<TransposeSpec>(open->spec));
  return is_one_of<Open, CommitRequest, Drain>(message.body) && !only_multiplies ? job_acted_on(message) : std::nullopt;
}

std::uint64_t highest_counter(const Message& message) {
  return std::max(message.clock, std::visit(HighestCounter{}, message.body));
}

}  // namespace prorata
