#include "sink/runtime/call.hpp"

#include <algorithm>

#include "wire/telemetry.pb.h"

namespace prorata {
namespace {

// After a longer call a second message costs nothing to speak of, and the summary outlives the loss of one agent.
constexpr Duration copied_call_min = 100ms;

}  // namespace

Call::Call(Session& session, CallDescription description)
    : session_(session),
      description_(std::move(description)),
      id_(session.new_stamp()),
      started_(session.now()),
      heard_(session.size()) {
  session_.call = this;
}

Call::~Call() {
  session_.call = nullptr;
  for (const NodeId node : lost_) heard_[node] = 0;
  for (const bool is_copy : {false, true}) {
    const auto latest = std::ranges::max_element(heard_);
    if (std::exchange(*latest, 0) == 0 || (is_copy && session_.now() - started_ < copied_call_min)) return;
    session_.send(NodeId(latest - heard_.begin()), CallEnd{id_, summary(), is_copy});
  }
}

CallTag Call::tag() const {
  return {id_.time, description_.title, to_seconds(session_.now() - started_), description_.work};
}

std::shared_ptr<const telemetry::CallSummary> Call::summary() const {
  auto summary = std::make_shared<telemetry::CallSummary>();
  summary->set_has_succeeded(has_succeeded_);
  summary->set_seconds(to_seconds(session_.now() - started_));
  for (const NodeId node : lost_) summary->add_lost(session_.settings().nodes[node].name);
  for (const auto& [holder, blocks] : rebuilt_) {
    telemetry::CallSummary::Rebuilt& rebuilt = *summary->add_rebuilt();
    rebuilt.set_holder(holder);
    rebuilt.set_blocks(blocks);
  }
  if (!description_.is_product || !has_succeeded_) return summary;
  const Timing spent = session_.times.timing();
  telemetry::Stages& stages = *summary->mutable_stages();
  stages.set_agreeing(static_cast<float>(spent.agreeing));
  stages.set_sending(static_cast<float>(spent.sending));
  stages.set_computing(static_cast<float>(spent.computing));
  stages.set_receiving(static_cast<float>(spent.receiving));
  stages.set_checking(static_cast<float>(spent.checking));
  // The session's time stands still during a step, so it lacks the last check of the result.
  const double timed = spent.agreeing + spent.sending + spent.computing + spent.receiving + spent.checking;
  summary->set_seconds(std::max(summary->seconds(), timed));
  return summary;
}

}  // namespace prorata
