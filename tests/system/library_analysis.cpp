// Runs PCA and a regression through the shared library, on the line y = 1 + 2 x.
#include <iostream>
#include <prorata/analysis.hpp>
#include <span>
#include <vector>

int main(int argc, char** argv) {
  const std::vector<double> points{0, 1, 1, 3, 2, 5};
  const std::vector<double> x{0, 1, 2};
  const std::vector<double> y{1, 3, 5};
  try {
    auto client = prorata::Client::connect(std::span(argv, static_cast<std::size_t>(argc)).back());
    const prorata::Pca found = prorata::pca(client, prorata::row_major(points.data(), 3, 2), {.components = 1});
    const prorata::Fit fit =
        prorata::regress(client, prorata::row_major(x.data(), 3, 1), prorata::row_major(y.data(), 3, 1));
    std::cout << found.explained_variance.front() << ' ' << fit.intercept.coefficient << ' '
              << fit.terms.front().coefficient << '\n';
  } catch (const prorata::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
