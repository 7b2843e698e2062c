#pragma once

#include "sink/store/append.hpp"
#include "tests/support/durable_lab.hpp"

namespace prorata::test {

// A DurableLab of equal, fast agents, whose sinks work in pieces of 512 bytes and chunks of 16 KiB.
class QuickLab : public DurableLab {
 public:
  explicit QuickLab(std::size_t agents = 5, std::size_t tolerate = 1, std::size_t memory = 64 * mebibyte)
      : DurableLab(std::vector<double>(agents, 1), tolerate, memory), tolerate_(tolerate) {
    for (sim::Machine& machine : machines) machine.speed = machine.believed_speed = 1e8;
    up();
    remove_a();
    sink = new_sink();
  }

  std::size_t new_sink() { return add_sink(tolerate_, 512); }

  void stream(const MatrixView& matrix, const PutOptions& options = {}) {
    stream(pieces_of(matrix, 50, options.axis), options);
  }
  void stream(const NextPiece& next, const PutOptions& options = {}) {
    stored = call(sink, [&](Session& session) { return put(session, "A", next, options); });
  }
  void grow(const MatrixView& more) {
    stored =
        call(sink, [&](Session& session) { return append(session, *stored, pieces_of(more, 50, stored->info.axis)); });
  }
  Product times(const Matrix& by, Form form = Form::plain) {
    return call(sink, [&](Session& session) { return multiply(session, *stored, by.view(), form); });
  }
  bool holds(const Matrix& matrix) {
    return std::ranges::equal(bytes_of(fetched().matrix).span(), bytes_of(matrix).span());
  }

  // The bytes of payload that pass between any two processes during `action`.
  std::size_t traffic_of(const std::function<void()>& action) {
    std::size_t bytes = 0;
    on_send = [&](std::size_t /*from*/, std::size_t /*to*/, const Message& message) {
      bytes += message.payload.size();
    };
    action();
    on_send = nullptr;
    return bytes;
  }

 private:
  std::size_t tolerate_;
};

}  // namespace prorata::test
