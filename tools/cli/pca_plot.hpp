#pragma once

#include <string>

#include "prorata/analysis.hpp"

// The scree plot beside the scores of the first two components. Neither form has a script or needs another file.
namespace prorata::cli {

std::string pca_drawing(const Pca& pca, const std::string& title);  // SVG
std::string pca_page(const Pca& pca, const std::string& title);     // HTML, with the table too

}  // namespace prorata::cli
