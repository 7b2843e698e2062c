#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "compute/coding/encoder.hpp"
#include "sink/runtime/session.hpp"

// Checks of an operation's arguments, made before anything is sent. Each `require` throws InputError.
namespace prorata {

void require_within_limits(const MatrixView& matrix);
void require_multipliable(std::size_t rows, std::size_t columns, const MatrixView& x);  // shows both shapes
void require_matrix_name(const std::string& name);
void require_real(const MatrixView& data);
void require_storage_type(Storage storage);

// Returns an encoder that has scanned all of `rows`. The call can be interrupted between slices of the scan.
Task<Encoder> scan(Session& session, RowSelection rows, Precision precision, Storage storage);
// Stops early once there are more than `special_entries_max`, each of which takes many times the entry's own memory.
Task<void> finish_scan(Session& session, Encoder& encoder, std::size_t special_entries_max = SIZE_MAX);

}  // namespace prorata
