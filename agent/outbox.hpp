#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "wire/messages.hpp"

namespace prorata {

// A sink, by its id, or a node.
using Recipient = std::variant<std::uint64_t, Contact>;

struct Envelope {
  Recipient to;
  Message message;
};

struct LogLine {
  Level level = Level::info;
  std::string text;
};

// Where the parts of an agent leave what they want said.
struct Outbox {
  std::vector<Envelope> envelopes;
  std::vector<LogLine> log;

  // Numbers pulls and results. It runs on across jobs, so that one opened anew is not taken for a repeat.
  std::uint64_t last_sequence = 0;

  void send(Recipient to, Body body, Bytes payload = {}) {
    envelopes.push_back(
        {.to = std::move(to),
         .message = {.sender = {}, .clock = 0, .body = std::move(body), .payload = std::move(payload)}});
  }

  void note(Level level, std::string text) { log.push_back({.level = level, .text = std::move(text)}); }
};

}  // namespace prorata
