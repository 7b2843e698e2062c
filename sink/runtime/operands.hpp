#pragma once

#include <cstddef>
#include <string>

#include "compute/coding/encoder.hpp"
#include "sink/runtime/session.hpp"

// What every operation does to its arguments before anything is sent. Each `require` throws InputError.
namespace prorata {

void require_within_limits(const MatrixView& matrix);
void require_multipliable(std::size_t rows, std::size_t columns, const MatrixView& x);  // shows both shapes
void require_matrix_name(const std::string& name);

// An encoder that has surveyed all of `rows`, in slices between which the call can be interrupted.
Task<Encoder> scan(Session& session, RowSelection rows, Precision precision);

}  // namespace prorata
