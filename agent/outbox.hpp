#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "wire/messages.hpp"

namespace prorata {

// A sink, by its id, or a node. A node without an address is a member of the view, if it is still there.
using Recipient = std::variant<std::uint64_t, Contact>;

inline Recipient member_called(std::string name) { return Contact{.name = std::move(name), .address = ""}; }

struct Envelope {
  Recipient to;
  Message message;
};

struct LogLine {
  Level level = Level::info;
  std::string text;
};

struct SavedFile;

// Reads a file, and says what is wrong with it, if anything. It is slow, and fit to be called on any thread.
using FileCheck = std::function<std::optional<std::string>(const SavedFile&)>;

// One step on the state directory. Each is atomic, and durable by the time that it is reported done.
struct DiskOrder {
  enum class Kind : std::uint8_t { write, rename, remove, verify };

  Kind kind = Kind::write;
  std::string file;
  std::string from{};                              // of a rename
  std::function<std::vector<Bytes>()> contents{};  // of a write; slow, and fit to be called on any thread
  bool is_bulk = false;                            // and so not to hold up the others
  FileCheck check{};                               // of a verify, which fails with what this says
};

// Where the parts of an agent leave what they want said or done.
struct Outbox {
  std::vector<Envelope> envelopes;
  std::vector<DiskOrder> disk;
  std::vector<LogLine> log;

  // Numbers pulls and results. It runs on across jobs, so that one opened anew is not taken for a repeat.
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
