#pragma once

#include <fmt/format.h>

#include <string>

#include "prorata/reports.hpp"
#include "sink/runtime/call.hpp"

// How monitors name a client's products.
namespace prorata {

struct NamedOperand {
  std::string name;
  std::size_t rows = 0;
  std::size_t columns = 0;
  bool is_plain = true;  // dense and real, so that its shape gives the work
};

inline NamedOperand named(const MatrixView& matrix) {
  return {fmt::format("{} x {}", matrix.rows, matrix.columns), matrix.rows, matrix.columns,
          !matrix.sparse && !matrix.is_complex};
}

inline NamedOperand named(const MatrixInfo& stored, bool is_transposed = false) {
  const bool is_plain = !stored.nonzeros && !stored.is_complex;
  if (is_transposed) return {"@" + stored.name + " transposed", stored.columns, stored.rows, is_plain};
  return {"@" + stored.name, stored.rows, stored.columns, is_plain};
}

inline CallDescription product_call(const NamedOperand& left, const NamedOperand& right) {
  return {.title = left.name + " by " + right.name,
          .is_product = true,
          .work = left.is_plain && right.is_plain ? work_of(left.rows, left.columns, right.columns) : 0};
}

}  // namespace prorata
