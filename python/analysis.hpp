#pragma once

#include <pybind11/pybind11.h>

namespace prorata::python {

// Adds pca(), regress() and their options.
void bind_analysis(pybind11::module_& module);

}  // namespace prorata::python
