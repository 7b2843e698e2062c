#include "python/interpreter.hpp"

#include <cxxabi.h>
#include <pthread.h>
#include <pybind11/pybind11.h>
#include <unistd.h>

#include <atomic>
#include <exception>
#include <thread>
#include <utility>

#include "base/system/threads.hpp"
#include "base/time.hpp"

namespace py = pybind11;

namespace prorata::python {
namespace {

struct Watcher {
  PyObject* show = nullptr;
  bool shows_only_iterations = false;
};

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): they describe the whole process, or a thread
thread_local const WithoutGil* innermost_call = nullptr;
thread_local Watcher watcher;
std::atomic<int> calls_without_gil = 0;
std::atomic<bool> has_interpreter_exited = false;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

// Cancels a call, and reaches Python as SystemExit.
class Exiting : public std::exception {};

// Once the interpreter is finalizing, Python before 3.14 ends any other thread that asks for the GIL, with
// pthread_exit(). That unwinds the stack, which aborts the process at the first noexcept function, and would free
// Python objects without the GIL. So such a thread sleeps here until the process ends, as it does in later versions.
// This must not be inlined into a destructor, where the unwinding would abort before it came to `guard`.
[[gnu::noinline]] void take_gil(PyThreadState* thread) {
  struct SleepIfUnwound {
    bool has_gil = false;
    ~SleepIfUnwound() {
      if (has_gil) return;
      for (;;) pause();
    }
  } guard;
  PyEval_RestoreThread(thread);
  guard.has_gil = true;
}

void show(const Activity& activity) {
  if (watcher.show == nullptr || innermost_call == nullptr) return;
  innermost_call->run_python([&] { py::handle(watcher.show)(activity.phase, activity.fraction, activity.bytes); });
}

void check_for_interruption() {
  if (has_interpreter_exited) throw Exiting();
  // Only the main thread runs signal handlers. Another thread must not ask for the GIL in mid-call: if the interpreter
  // were finalizing, it would block for ever and keep other threads out of the client.
  if (own_thread_id() != getpid()) return;
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void observe_call(const Activity& activity) {
  check_for_interruption();
  if (!watcher.shows_only_iterations) show(activity);
}

// Runs after the interpreter's last Python code. Gives the calls of daemon threads time to cancel their jobs, and to
// leave the library before exit() destroys its static objects.
void end_remaining_calls() {
  has_interpreter_exited = true;
  const Instant deadline = std::chrono::steady_clock::now() + 5s;
  while (calls_without_gil > 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(1ms);
}

}  // namespace

WithoutGil::WithoutGil() : outer_(std::exchange(innermost_call, this)) {
  ++calls_without_gil;  // while the GIL still keeps the interpreter from exiting
  thread_ = PyEval_SaveThread();
}

WithoutGil::~WithoutGil() {
  innermost_call = outer_;
  --calls_without_gil;
  take_gil(thread_);
}

void WithoutGil::run_python(const std::function<void()>& code) const {
  take_gil(thread_);
  try {
    code();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();  // as in take_gil()
  } catch (...) {
    PyEval_SaveThread();
    throw;
  }
  PyEval_SaveThread();
}

Client interruptible(Client client) {
  client.observe(observe_call);
  return client;
}

void note_iteration(const Activity& activity) {
  check_for_interruption();
  watcher.shows_only_iterations = true;
  show(activity);
}

PyObject* exchange_watcher(PyObject* show) { return std::exchange(watcher, {.show = show}).show; }

void cancel_other_threads(Client& client) {
  client.observe([survivor = std::this_thread::get_id()](const Activity& activity) {
    if (std::this_thread::get_id() != survivor) throw Exiting();
    observe_call(activity);
  });
}

void prepare_for_exit() {
  has_interpreter_exited = false;  // a host program may start Python a second time
  Py_AtExit(end_remaining_calls);
  pthread_atfork(nullptr, nullptr, [] { calls_without_gil = 0; });  // a child has none of the other threads
  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const Exiting&) {
      PyErr_SetNone(PyExc_SystemExit);
    }
  });
}

}  // namespace prorata::python
