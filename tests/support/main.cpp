#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "compute/kernels/device.hpp"

int main(int argc, char** argv) {
  prorata::use_single_threaded_blas();
  return doctest::Context(argc, argv).run();
}
