#include "base/address.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <optional>

#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

constexpr std::size_t host_name_max = 253;

std::optional<std::string> canonical_ip(int family, const std::string& host) {
  in6_addr binary{};
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (host.find('\0') != std::string::npos || inet_pton(family, host.c_str(), &binary) != 1) return std::nullopt;
  return inet_ntop(family, &binary, text.data(), text.size());
}

bool is_host_name(std::string_view host) {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '.' || letter == '_';
  };
  const bool looks_numeric = host.find_first_not_of("0123456789.") == std::string_view::npos;
  return host.size() <= host_name_max && std::ranges::all_of(host, is_allowed) && !looks_numeric && host.front() != '-';
}

}  // namespace

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

bool Address::is_numeric() const { return canonical_ip(AF_INET, host) || canonical_ip(AF_INET6, host); }

bool Address::is_loopback() const {
  return host == "localhost" || host == "::1" || (is_numeric() && host.starts_with("127."));
}

Address parse_address(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return InputError(
        fmt::format("{} {}; write host:port, such as ada.lab:7400, 10.0.0.5:7400 or \"[::1]:7400\"", quote(text), why));
  };
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) throw refuse("has no port");
  Address address{.host = std::string(text.substr(0, colon))};
  const std::string_view port = text.substr(colon + 1);
  const auto [end, error] = std::from_chars(port.begin(), port.end(), address.port);
  if (error != std::errc{} || end != port.end() || address.port == 0) throw refuse("has no port from 1 to 65535");

  std::string& host = address.host;
  std::optional<std::string> ip;
  if (host.starts_with('[') && host.ends_with(']')) {
    ip = canonical_ip(AF_INET6, host.substr(1, host.size() - 2));
  } else if (canonical_ip(AF_INET6, host)) {
    throw refuse("needs brackets around its IPv6 address");
  } else {
    ip = canonical_ip(AF_INET, host);
  }
  if (!ip && !is_host_name(host)) throw refuse("has no valid host name or IP address");
  host = lower_case(ip.value_or(host));
  return address;
}

}  // namespace prorata
