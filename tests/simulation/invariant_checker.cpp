#include "tests/simulation/invariant_checker.hpp"

#include <algorithm>
#include <cmath>

namespace prorata::test {

InvariantChecker::InvariantChecker(sim::World& world) : world_(world) {
  world.on_step = [this](std::size_t agent, const Agent::Effects& effects) { inspect(agent, effects); };
  world.on_send = [this](std::size_t /*from*/, std::size_t /*to*/, const Message& message) { count(message); };
}

void InvariantChecker::count(const Message& message) {
  if (const auto* close = std::get_if<Close>(&message.body)) open_rounds_[close->job.sink].erase(close->job);
  const auto* request = std::get_if<CommitRequest>(&message.body);
  if (request != nullptr && request->phase == CommitRequest::Phase::withdraw)
    withdrawn_.insert(request->entry.revision);
  const auto* open = std::get_if<Open>(&message.body);
  if (open == nullptr) return;
  const Stamp job = open->receipt.job;
  if (const auto* upload = std::get_if<UploadSpec>(&open->spec); upload != nullptr && upload->continues)
    continued_.insert(job);
  std::set<Stamp>& rounds = open_rounds_[job.sink];
  if (std::holds_alternative<TransposeSpec>(open->spec) && rounds.insert(job).second && rounds.size() > 1)
    further_rounds_.insert(job);
}

void InvariantChecker::inspect(std::size_t agent, const Agent::Effects& effects) {
  bool has_standing_news = false;
  for (const auto& [to, message] : effects.send) {
    if (const auto* view = std::get_if<View>(&message.body)) {
      demand(views_.try_emplace(view->id, *view).first->second.members == view->members, "one id stood for two views");
    }
    if (const auto* update = std::get_if<CatalogUpdate>(&message.body)) {
      for (const Entry& entry : update->entries) {
        if (entry.revision != Stamp{} && !entry.is_append()) revisions_.insert(entry.revision);
      }
    }
    const auto* pieces = std::get_if<Pieces>(&message.body);
    if (pieces != nullptr && !message.sender.name.empty() &&
        (pieces->content == Content::x || pieces->content == Content::summa_panels) && !message.payload.empty())
      ++pieces_passed_on_;
    const auto* gossip = std::get_if<Gossip>(&message.body);
    if (gossip == nullptr) continue;
    has_standing_news = has_standing_news || !gossip->job;
    const View& view = views_.at(gossip->view);
    const auto& contact = std::get<Contact>(to);
    const auto is_addressee = [&](std::size_t member) { return view.members[member].contact() == contact; };
    demand(std::ranges::any_of(view.links.at(view.find(message.sender.name).value_or(SIZE_MAX)), is_addressee),
           "consensus left the overlay's links");
  }
  if (!has_standing_news && !effects.compute && effects.disk.empty()) return;
  const Status status = world_.agent(agent)->status();
  demand(status.memory_used <= status.memory_budget, "an agent went over its memory budget");
  demand(status.rejected_messages == 0, "an agent rejected a sound peer's message");
  inspect_share(agent, status);
}

void InvariantChecker::inspect_share(std::size_t agent, const Status& status) {
  capacities_[{status.view, status.pass, sim::World::name_of(agent)}] = status.capacity;
  if (!status.settled) return;
  double total = 0;
  for (const std::string& member : status.members) {
    const auto capacity = capacities_.find({status.view, status.pass, member});
    demand(capacity != capacities_.end(), "an agent settled without one of its members");
    total += capacity->second;
  }
  demand(std::abs((status.share * total / status.capacity) - 1) <= 1.001 * standing_tolerance,
         "an agent settled on a wrong share");
}

}  // namespace prorata::test
