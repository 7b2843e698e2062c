#pragma once

#include <cstddef>

#include "consensus/rate_model.hpp"

namespace prorata {

// Compares BLAS with plain loops on every kind of work. Throws Error if they differ.
void test_kernels();

// Times each kind of work for about a tenth of a second in all, for threads that get `cores` between them.
Rates measure_rates(std::size_t threads, double cores);

}  // namespace prorata
