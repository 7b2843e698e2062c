// Keeps OpenBLAS from starting its pool of threads. No command uses the pool: a client needs no BLAS, and an agent
// calls it from threads of its own. Yet each thread of the pool reserves memory and spins for a while.
//
// OpenBLAS sizes the pool while it is being loaded, before main(), and never makes it larger than the number of CPUs
// that the process may run on. So the process keeps to one CPU until its libraries are initialised. Setting
// OPENBLAS_NUM_THREADS that early has no effect, because the C library sets up the environment afterwards.

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): they pass from one function to the other
cpu_set_t allowed_cpus;
bool is_confined = false;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

void confine_to_one_cpu(int /*argc*/, char** /*argv*/, char** /*environment*/) {
  unsigned current = 0;
  // Not sched_getcpu(), which in older versions of glibc crashes this early.
  if (syscall(SYS_getcpu, &current, nullptr, nullptr) != 0 ||
      sched_getaffinity(0, sizeof(allowed_cpus), &allowed_cpus) != 0)
    return;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(current, &one);
  is_confined = sched_setaffinity(0, sizeof(one), &one) == 0;
}

// The dynamic linker runs a program's .preinit_array before the constructors of its libraries, and the program's own
// constructors after them.
[[gnu::used, gnu::section(".preinit_array")]] constexpr auto before_libraries = &confine_to_one_cpu;

[[gnu::constructor]] void restore_allowed_cpus() {
  if (is_confined) sched_setaffinity(0, sizeof(allowed_cpus), &allowed_cpus);
}

}  // namespace
