#pragma once

#include <Python.h>

#include "prorata/client.hpp"

namespace prorata::python {

// Releases the GIL for as long as it lives. Unlike pybind11's gil_scoped_release, it is safe on a daemon thread that
// outlives the interpreter.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

  // Takes the GIL back while `code` runs.
  void run_python(const std::function<void()>& code) const;

 private:
  PyThreadState* thread_;
  const WithoutGil* outer_;  // of a call whose Python code has made this one
};

// Makes the client's calls run Python's signal handlers, show their progress, and end when the interpreter has exited.
Client interruptible(Client client);

// The same for a solver, whose calls may each be too short to be observed. From now on only iterations are shown.
void note_iteration(const Activity& activity);

// Has this thread's calls give their phase, fraction and bytes to `show`, which the caller must keep alive, or with
// nullptr to nobody. Returns the previous one.
PyObject* exchange_watcher(PyObject* show);

// From now on, the calls of other threads on this client raise SystemExit, which ends a thread without a message.
void cancel_other_threads(Client& client);

// Call it once, when the module is imported.
void prepare_for_exit();

}  // namespace prorata::python
