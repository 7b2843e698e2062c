#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "prorata/error.hpp"
#include "sink/runtime/session.hpp"
#include "sink/runtime/timing.hpp"

namespace prorata {

// Sends one question to every node, repeats it until answered, and keeps each node's latest answer.
template <typename Question, typename Answer>
class Poll {
 public:
  Poll(Session& session, Question question)
      : session_(session),
        question_(std::move(question)),
        answers_(session.size()),
        started_(session.now()),
        ask_at_(started_) {
    question_.request = session.new_stamp();
  }

  // Waits for further answers, until `deadline` at the latest. Throws ClusterError if a node refuses.
  Task<void> next(Instant deadline = never) {
    if (session_.now() >= ask_at_) {
      ask_at_ = session_.now() + timing::question_period;
      for (NodeId node = 0; node < answers_.size(); ++node) {
        if (tailor) tailor(node, question_);
        if (!is_final(answers_[node])) session_.send(node, question_);
      }
    }
    const std::vector<NodeMessage> messages = co_await session_.wait_until(std::min(deadline, ask_at_));
    for (const NodeMessage& incoming : messages) take(incoming);
  }

  // Collects answers until every node has answered or is lost, but only for `patience` after the first answer.
  Task<void> hear_all(Duration patience) {
    while (!has_heard_all(patience) && !is_hopeless()) co_await next();
  }

  [[nodiscard]] bool has_heard_all(Duration patience) const {
    if (!first_answer_ || is_put_off()) return false;
    for (NodeId node = 0; node < answers_.size(); ++node) {
      if (!answers_[node] && !session_.is_lost(node, request())) return session_.now() >= *first_answer_ + patience;
    }
    return true;
  }

  // Whether no node has answered, although even an agent that was just starting has had time to.
  [[nodiscard]] bool is_hopeless() const { return !first_answer_ && !is_put_off() && age() > timing::node_silence_max; }

  // Whether every node is known to be out of reach. That is sooner than is_hopeless(), and spares no starting agent.
  [[nodiscard]] bool are_all_lost() const {
    for (NodeId node = 0; node < answers_.size(); ++node) {
      if (answers_[node] || !session_.is_lost(node, request())) return false;
    }
    return true;
  }

  void require_an_answer() const {
    if (first_answer_) return;
    std::string tried;
    for (NodeId node = 0; node < answers_.size(); ++node) tried += session_.describe(node, session_.trouble_of(node));
    throw ClusterError("no agent could be reached; start them with 'prorata up', or check the addresses:" + tried);
  }

  [[nodiscard]] const Question& question() const { return question_; }
  [[nodiscard]] Duration age() const { return session_.now() - started_; }
  [[nodiscard]] Stamp request() const { return question_.request; }
  [[nodiscard]] const ByNode<std::optional<Answer>>& answers() const { return answers_; }
  [[nodiscard]] std::optional<Instant> first_answer() const { return first_answer_; }

  [[nodiscard]] std::size_t count() const {
    return static_cast<std::size_t>(std::ranges::count_if(answers_, &std::optional<Answer>::has_value));
  }

  std::function<void(NodeId node, Question&)> tailor;  // if the question differs from node to node

 private:
  // A further pass can change a Bid, so bids are asked for until the poll ends.
  static bool is_final(const std::optional<Answer>& answer) { return answer && !std::is_same_v<Answer, Bid>; }

  [[nodiscard]] bool is_put_off() const {
    const auto is_recent = [&](const auto& busy) {
      return !answers_[busy.first] && session_.now() - busy.second < timing::busy_validity;
    };
    return age() < timing::busy_max && std::ranges::any_of(busy_at_, is_recent);
  }

  void take(const NodeMessage& incoming) {
    if (const auto* answer = incoming.as<Answer>(); answer != nullptr && answer->request == request()) {
      answers_[incoming.node] = *answer;
      first_answer_ = first_answer_.value_or(session_.now());
    } else if (const auto* refusal = incoming.as<Refusal>(); refusal != nullptr && refusal->job == request()) {
      session_.require_permitted(incoming.node, *refusal);
      if (refusal->reason != Refusal::Reason::busy)
        throw ClusterError("an agent refused:" + session_.describe(incoming.node, refusal->text));
      busy_at_[incoming.node] = session_.now();
    }
  }

  Session& session_;
  Question question_;
  ByNode<std::optional<Answer>> answers_;
  std::map<NodeId, Instant> busy_at_;
  Instant started_;
  Instant ask_at_;
  std::optional<Instant> first_answer_;
};

}  // namespace prorata
