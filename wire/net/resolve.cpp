#include "wire/net/resolve.hpp"

#include <fmt/format.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <memory>
#include <thread>

#include "prorata/error.hpp"

namespace prorata {

std::vector<Address> resolve_with_system(const Address& address) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int code = getaddrinfo(address.host.c_str(), nullptr, &hints, &first); code != 0) {
    throw Error(fmt::format("the name does not resolve: {}", gai_strerror(code)));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
  std::vector<Address> found;
  for (const addrinfo* record = first; record != nullptr; record = record->ai_next) {
    std::array<char, NI_MAXHOST> host{};
    if (getnameinfo(record->ai_addr, record->ai_addrlen, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) != 0)
      continue;
    const Address numeric{.host = host.data(), .port = address.port};
    if (std::ranges::count(found, numeric) == 0) found.push_back(numeric);
  }
  if (found.empty()) throw Error("the name has no address");
  return found;
}

std::future<std::vector<Address>> resolve_in_background(const Resolver& resolver, const Address& address) {
  std::packaged_task<std::vector<Address>()> task([resolver, address] { return resolver(address); });
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

}  // namespace prorata
