#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/numbers.hpp"
#include "wire/net/network.hpp"

namespace prorata {

struct HttpRequest {
  std::string path;  // without the query
  std::string host;  // the header, as sent
};

struct HttpResponse {
  unsigned status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers{};
};

// A read-only web server on a network's loop: it answers one GET or HEAD on each connection.
class HttpServer {
 public:
  static constexpr std::size_t request_bytes_max = 8 * kibibyte;
  static constexpr std::size_t connections_max = 64;  // a further one ends the oldest

  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  // Throws Error if it cannot listen there.
  HttpServer(Network& network, const Address& address, const Handler& handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

 private:
  class Acceptor;
  std::vector<std::shared_ptr<Acceptor>> acceptors_;
};

}  // namespace prorata
