// Cancels a put from the observer, and prints what the name holds afterwards. The put is over long before the
// observer's first regular turn, so only the call just before the commit can cancel it.
#include <iostream>
#include <prorata/client.hpp>
#include <stdexcept>

int main(int /*argc*/, char** argv) {
  const double before = 1;
  const double after = 2;
  try {
    auto client = prorata::Client::connect(argv[1]);
    client.put("A", prorata::row_major(&before, 1, 1));
    client.observe([](const prorata::Activity& /*activity*/) { throw std::domain_error("cancelled"); });
    try {
      client.put("A", prorata::row_major(&after, 1, 1));
    } catch (const std::domain_error& error) {
      std::cout << error.what() << '\n';
    }
    client.observe(nullptr);
    std::cout << client.get(client.open("A")).matrix.elements<double>()[0] << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
