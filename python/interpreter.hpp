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
};

// Makes the client's calls run Python's signal handlers, and end when the interpreter has exited.
Client interruptible(Client client);

// From now on, the calls of other threads on this client raise SystemExit, which ends a thread without a message.
void cancel_other_threads(Client& client);

// Call it once, when the module is imported.
void prepare_for_exit();

}  // namespace prorata::python
