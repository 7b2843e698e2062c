#include "wire/net/http_server.hpp"

// clang-format off
#include <utility>  // Asio 1.74 forgets to include it
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
// clang-format on

#include <deque>

#include "prorata/error.hpp"
#include "wire/net/timing.hpp"

namespace prorata {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;

// NOLINTBEGIN(misc-no-recursion): handlers run later, from the loop
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Tcp::socket socket, HttpServer::Handler handler)
      : socket_(std::move(socket)),
        deadline_(socket_.get_executor(), timing::http_exchange_max),
        handler_(std::move(handler)) {
    parser_.header_limit(HttpServer::request_bytes_max);
  }

  void start() {
    deadline_.async_wait([weak = weak_from_this()](ErrorCode /*cancelled*/) {
      if (const auto self = weak.lock()) self->end();
    });
    http::async_read_header(socket_, buffer_, parser_,
                            [self = shared_from_this()](ErrorCode error, std::size_t /*bytes*/) {
                              if (self->socket_.is_open() && error != http::error::end_of_stream)
                                self->respond(self->response_for(error));
                            });
  }

  void end() {
    ErrorCode ignored;
    socket_.close(ignored);  // NOLINT(bugprone-unused-return-value,cert-err33-c)
  }

 private:
  HttpResponse response_for(ErrorCode error) {
    if (error == http::error::header_limit || error == http::error::buffer_overflow) {
      return {.status = 431, .body = "the request is too large\n"};
    }
    if (error) return {.status = 400, .body = "this is not HTTP\n"};
    const auto& request = parser_.get();
    if (request.method() != http::verb::get && request.method() != http::verb::head) {
      return {.status = 405, .body = "this server is read-only\n", .headers = {{"Allow", "GET, HEAD"}}};
    }
    const std::string target(request.target());
    return handler_({.path = target.substr(0, target.find('?')), .host = std::string(request[http::field::host])});
  }

  void respond(HttpResponse response) {
    response_.result(response.status);
    response_.keep_alive(false);
    response_.set(http::field::content_type, response.content_type);
    response_.set(http::field::cache_control, "no-store");
    response_.set("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : response.headers) response_.set(name, value);
    response_.content_length(response.body.size());
    if (parser_.get().method() != http::verb::head) response_.body() = std::move(response.body);
    http::async_write(socket_, response_, [self = shared_from_this()](ErrorCode error, std::size_t /*bytes*/) {
      self->socket_.shutdown(Tcp::socket::shutdown_send, error);  // NOLINT(bugprone-unused-return-value,cert-err33-c)
      self->drain();
    });
  }

  // Closing on unread input would reset the connection, and the caller might never see the response.
  void drain() {
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(HttpServer::request_bytes_max),
                            [self = shared_from_this()](ErrorCode error, std::size_t /*bytes*/) {
                              if (!error) self->drain();
                            });
  }

  Tcp::socket socket_;
  asio::steady_timer deadline_;
  HttpServer::Handler handler_;
  boost::beast::flat_buffer buffer_{2 * HttpServer::request_bytes_max};
  http::request_parser<http::empty_body> parser_;
  http::response<http::string_body> response_;
};

}  // namespace

class HttpServer::Acceptor : public std::enable_shared_from_this<Acceptor> {
 public:
  Acceptor(asio::io_context& loop, const Address& numeric, Handler handler)
      : acceptor_(loop, {asio::ip::make_address(numeric.host), numeric.port}),
        pause_(loop),
        handler_(std::move(handler)) {}

  void accept() {
    acceptor_.async_accept([self = shared_from_this()](ErrorCode error, Tcp::socket socket) {
      if (!self->acceptor_.is_open()) return;
      if (!error) self->serve(std::move(socket));
      // The error may be a lack of descriptors, so accept() pauses before it tries again.
      self->pause_.expires_after(error ? 100ms : 0ms);
      self->pause_.async_wait([self](ErrorCode /*cancelled*/) { self->accept(); });
    });
  }

  void close() {
    ErrorCode ignored;
    acceptor_.close(ignored);  // NOLINT(bugprone-unused-return-value,cert-err33-c)
    while (!open_.empty()) end_oldest();
  }

 private:
  void serve(Tcp::socket socket) {
    std::erase_if(open_, [](const std::weak_ptr<Exchange>& exchange) { return exchange.expired(); });
    if (open_.size() == connections_max) end_oldest();
    const auto exchange = std::make_shared<Exchange>(std::move(socket), handler_);
    open_.push_back(exchange);
    exchange->start();
  }

  void end_oldest() {
    if (const auto oldest = open_.front().lock()) oldest->end();
    open_.pop_front();
  }

  Tcp::acceptor acceptor_;
  asio::steady_timer pause_;
  Handler handler_;
  std::deque<std::weak_ptr<Exchange>> open_;
};
// NOLINTEND(misc-no-recursion)

HttpServer::HttpServer(Network& network, const Address& address, const Handler& handler) {
  std::string reason;
  for (const Address& numeric : address.is_numeric() ? std::vector{address} : resolve_with_system(address)) {
    try {
      acceptors_.push_back(std::make_shared<Acceptor>(network.loop(), numeric, handler));
    } catch (const boost::system::system_error& error) {
      if (error.code() == asio::error::address_in_use)
        throw Error("the port is in use; stop what holds it, or choose another");
      reason = error.code().message();
    }
  }
  if (acceptors_.empty()) throw Error(reason + "; give an address of this machine");
  for (const auto& acceptor : acceptors_) acceptor->accept();
}

HttpServer::~HttpServer() {
  for (const auto& acceptor : acceptors_) acceptor->close();
}

}  // namespace prorata
