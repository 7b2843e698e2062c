#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/text.hpp"
#include "wire/messages.hpp"

namespace prorata {

// A sink, by its id, or a node. A Contact without an address is looked up by its name; if unknown, nothing is sent.
using Recipient = std::variant<std::uint64_t, Contact>;

inline Recipient node_called(std::string name) { return Contact{.name = std::move(name), .address = ""}; }

struct Envelope {
  Recipient to;
  Message message;
};

struct LogLine {
  Level level = Level::info;
  std::string text;
};

// How a log line names the client that caused it, if any did.
inline std::string by_client(const std::string& client) { return client.empty() ? "" : " by client " + quote(client); }

struct SavedFile;

// Reads a file, and returns what is wrong with it, if anything. It is slow, and may be called on any thread.
using FileCheck = std::function<std::optional<std::string>(const SavedFile&)>;

// One step on the state directory. Each is atomic, and durable by the time that it is reported done.
struct DiskOrder {
  enum class Kind : std::uint8_t { write, rename, remove, verify };

  Kind kind = Kind::write;
  std::string file;
  std::string from{};                              // of a rename
  std::function<std::vector<Bytes>()> contents{};  // of a write; slow, and may be called on any thread
  bool is_bulk = false;                            // runs on its own thread, so as not to delay small orders
  FileCheck check{};                               // of a verify, which fails with the text that this returns
};

// Collects the messages, disk orders and log lines of an agent's components, until Agent::step() returns them.
struct Outbox {
  std::vector<Envelope> envelopes;
  std::vector<DiskOrder> disk;
  std::vector<LogLine> log;

  // Numbers Pulls and Results. It is shared by all jobs, so that a reopened job's messages are not taken for repeats.
  std::uint64_t last_sequence = 0;

  void send(Recipient to, Body body, Bytes payload = {}) {
    envelopes.push_back(
        {.to = std::move(to),
         .message = {.sender = {}, .clock = 0, .body = std::move(body), .payload = std::move(payload)}});
  }

  void refuse(Stamp job, Refusal::Reason reason, std::string text = "") {
    send(job.sink, Refusal{.job = job, .reason = reason, .text = std::move(text)});
  }

  void note(Level level, std::string text) { log.push_back({.level = level, .text = std::move(text)}); }
};

}  // namespace prorata
