#include "agent/daemon/priority.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <thread>

#include "base/system/descriptor.hpp"
#include "base/system/threads.hpp"
#include "base/time.hpp"

namespace prorata {
namespace {

// The session has the thread that sends heartbeats too. This leaves it a tenth of a contested core.
constexpr int session_nice_max = 10;

// Linux allows users without privileges one such change in a tenth of a second, on the whole machine.
constexpr Duration session_change_period = 110ms;
constexpr int session_attempts_max = 30;

}  // namespace

void lower_thread_priority(int nice) {
  const auto thread = static_cast<id_t>(own_thread_id());
  if (nice > 0 && nice > getpriority(PRIO_PROCESS, thread)) setpriority(PRIO_PROCESS, thread, nice);
}

void lower_session_priority(int nice) {
  if (nice == 0 || getsid(0) != getpid()) return;
  const Descriptor group(open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC));
  const std::string text = std::to_string(std::min(nice, session_nice_max));
  for (int attempt = 0; group && attempt < session_attempts_max; ++attempt) {
    if (write(group.get(), text.data(), text.size()) >= 0 || errno != EAGAIN) return;
    std::this_thread::sleep_for(session_change_period);
  }
}

}  // namespace prorata
