"""Small libraries for LD_PRELOAD, by which a test decides when things happen inside a process."""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

# While the folder $BLAS_GATE exists, each BLAS call leaves a file with its process id there, and waits. Calls with 8
# columns pass, because a product of two stored matrices starts only after those with its 8 probes.
BLAS_GATE = """
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static void wait_at_gate(void) {
  const char* gate = getenv("BLAS_GATE");
  char mark[4096];
  snprintf(mark, sizeof(mark), "%s/%d", gate, getpid());
  close(creat(mark, 0600));
  while (access(gate, F_OK) == 0) usleep(2000);
}
void cblas_dgemm(int order, int ta, int tb, int m, int n, int k, double alpha, const double* a, int lda,
                 const double* b, int ldb, double beta, double* c, int ldc) {
  if (n != 8) wait_at_gate();
  ((typeof(&cblas_dgemm))dlsym(RTLD_NEXT, "cblas_dgemm"))(order, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
void cblas_dgemv(int order, int ta, int m, int n, double alpha, const double* a, int lda, const double* x, int incx,
                 double beta, double* y, int incy) {
  wait_at_gate();
  ((typeof(&cblas_dgemv))dlsym(RTLD_NEXT, "cblas_dgemv"))(order, ta, m, n, alpha, a, lda, x, incx, beta, y, incy);
}
"""

# While the file $SLOW_DISK exists, each read of an agent's state directory takes $READ_MICROSECONDS, and for `up` and
# `obey` time passes $TIME_FACTOR times as fast.
SLOW_START = """
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
static long factor = 1;
static int is_agent;
__attribute__((constructor)) static void choose(int count, char** words) {
  if (count > 1 && (!strcmp(words[1], "up") || !strcmp(words[1], "obey"))) factor = atol(getenv("TIME_FACTOR"));
  is_agent = count > 1 && !strcmp(words[1], "agent");
}
int clock_gettime(clockid_t clock, struct timespec* time) {
  const int failed = ((typeof(&clock_gettime))dlsym(RTLD_NEXT, "clock_gettime"))(clock, time);
  if (failed || clock != CLOCK_MONOTONIC || !getenv("SLOW_DISK")) return failed;
  static __thread long last, gained;
  const long now = time->tv_sec * 1000000000 + time->tv_nsec;
  if (last && access(getenv("SLOW_DISK"), F_OK) == 0) gained += (now - last) * (factor - 1);
  last = now;
  *time = (struct timespec){(now + gained) / 1000000000, (now + gained) % 1000000000};
  return 0;
}
ssize_t pread(int file, void* into, size_t size, off_t offset) {
  for (long left = atol(getenv("READ_MICROSECONDS")); is_agent && left > 0 && access(getenv("SLOW_DISK"), F_OK) == 0;
       left -= 10000)
    usleep(10000);
  return ((typeof(&pread))dlsym(RTLD_NEXT, "pread"))(file, into, size, offset);
}
"""

_FOLDER = tempfile.TemporaryDirectory(prefix="prorata-preloads-")


@functools.cache
def compiled(source):
    library = Path(_FOLDER.name) / f"{abs(hash(source))}.so"
    command = ["gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-idirafter", f"{sys.prefix}/include", "-xc", "-"]
    command += ["-o", library]
    subprocess.run(command, input=source, text=True, check=True)
    return str(library)
