#pragma once

#include <memory>
#include <string>

#include "sink/catalog/stored.hpp"

namespace prorata {

struct StoredOperand {
  Stored& stored;
  bool is_transposed = false;
  bool is_conjugated = false;

  [[nodiscard]] MatrixView shape() const {
    const MatrixInfo& info = stored.info;
    const MatrixView plain{
        .precision = info.precision, .rows = info.rows, .columns = info.columns, .is_complex = info.is_complex};
    return is_transposed ? plain.transposed() : plain;
  }
};

struct NewMatrix {
  std::shared_ptr<Stored> stored;
  Report report;
};

// Stores A times B as `name`. If each is one part of real entries, the holders of A compute it while B passes round
// them, and the sink only checks.
Task<NewMatrix> multiply(Session& session, StoredOperand a, StoredOperand b, std::string name);

}  // namespace prorata
