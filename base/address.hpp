#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace prorata {

struct Address {
  std::string host;  // a name in lower case, or an IP address in canonical form without brackets
  std::uint16_t port = 0;

  [[nodiscard]] std::string text() const;  // as parse_address reads it
  [[nodiscard]] bool is_numeric() const;
  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] bool is_wildcard() const { return host == "0.0.0.0" || host == "::"; }

  bool operator==(const Address&) const = default;
};

// Reads "name:port", "1.2.3.4:port" or "[::1]:port". Throws InputError.
Address parse_address(std::string_view text);

}  // namespace prorata
