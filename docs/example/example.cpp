#include <iostream>
#include <prorata/client.hpp>
#include <vector>

int main(int argc, char** argv) {
  const std::vector<double> a{1, 2, 3, 4, 5, 6};
  const std::vector<double> x{1, 10};
  try {
    auto client = argc > 1 ? prorata::Client::connect(argv[1]) : prorata::Client::local();
    const prorata::StoredMatrix stored = client.put("example", prorata::row_major(a.data(), 3, 2));
    const prorata::Product y = client.multiply(stored, prorata::row_major(x.data(), 2, 1));
    for (std::size_t row = 0; row < y.matrix.rows; ++row) std::cout << y.matrix.elements<double>()[row] << '\n';
    client.remove("example");
  } catch (const prorata::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
