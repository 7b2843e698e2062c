#include "tools/cli/interactive.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>

#include "base/text.hpp"
#include "tools/cli/input_watch.hpp"

namespace prorata::cli {
namespace {

std::atomic<int> caught_signal = 0;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

void handle_signals_with(void (*handler)(int)) {
  for (const int number : {SIGINT, SIGTERM}) static_cast<void>(std::signal(number, handler));
}

}  // namespace

StatusLine::~StatusLine() {
  if (shown_ != Instant()) static_cast<void>(std::fputs("\r\033[K", stderr));
}

void StatusLine::show(const std::string& text) {
  const Instant now = std::chrono::steady_clock::now();
  if (now - shown_ < 40ms || isatty(STDERR_FILENO) == 0) return;
  shown_ = now;
  fmt::print(stderr, "\r\033[K{}", text);
}

void StatusLine::show(const Activity& activity) {
  constexpr std::size_t width = 30;
  const double fraction = std::clamp(activity.fraction, 0.0, 1.0);
  const std::string bar(static_cast<std::size_t>(fraction * width), '#');
  const std::string sent = activity.bytes > 0 ? " " + format_bytes(activity.bytes) : "";
  const bool has_no_known_end = activity.bytes > 0 && fraction == 0;
  show(has_no_known_end ? activity.phase + sent
                        : fmt::format("{} [{:.<{}}] {:3.0f}%{}", activity.phase, bar, width, 100 * fraction, sent));
}

Interactive::Interactive(Client& client) : client_(client) {
  catch_interruptions();
  client_.observe([this](const Activity& activity) {
    throw_if_interrupted();
    // By the commit the inputs have been read and checked, and a later change does no harm.
    if (std::string_view(activity.phase) != "committing") require_inputs_unchanged();
    if (!has_reported_) line_.show(activity);
  });
}

void Interactive::report(const Activity& activity) {
  throw_if_interrupted();
  has_reported_ = true;
  line_.show(activity);
}

void catch_interruptions() {
  handle_signals_with([](int number) { caught_signal = number; });
}

bool is_interrupted() { return caught_signal != 0; }

void throw_if_interrupted() {
  if (is_interrupted()) throw Error("interrupted");
}

void end_if_interrupted() noexcept {
  if (caught_signal == 0) return;
  handle_signals_with(SIG_DFL);
  static_cast<void>(std::raise(caught_signal));
}

}  // namespace prorata::cli
