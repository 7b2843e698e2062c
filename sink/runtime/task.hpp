#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

namespace prorata {

template <typename T>
struct TaskResult {
  void return_value(T result) { value.emplace(std::move(result)); }
  T take() { return std::move(*value); }  // NOLINT(bugprone-unchecked-optional-access): set unless the task threw

  std::optional<T> value;
};
template <>
struct TaskResult<void> {
  void return_void() {}
  void take() {}
};

// A coroutine that starts when it is awaited. The sink's operations are written as tasks so that they read from
// top to bottom, yet stay state machines that a driver resumes with messages and a time.
// Destroying a task cancels it, and runs the destructors of all that it and its subtasks hold.
template <typename T>
class [[nodiscard]] Task {
 public:
  struct promise_type : TaskResult<T> {  // NOLINT(readability-identifier-naming): the language names it
    std::exception_ptr failure;
    std::coroutine_handle<> awaiter = std::noop_coroutine();

    struct ResumeAwaiter : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> finished) noexcept {
        return finished.promise().awaiter;
      }
    };

    Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    ResumeAwaiter final_suspend() noexcept { return {}; }
    void unhandled_exception() { failure = std::current_exception(); }
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  Task& operator=(Task&&) = delete;
  ~Task() {
    if (handle_) handle_.destroy();
  }

  [[nodiscard]] std::coroutine_handle<> handle() const { return handle_; }
  [[nodiscard]] bool is_done() const { return handle_.done(); }

  // Once the task is done: returns its value, or rethrows its exception.
  T result() const {  // NOLINT(modernize-use-nodiscard): it may be called only to rethrow
    promise_type& promise = handle_.promise();
    if (promise.failure) std::rethrow_exception(promise.failure);
    return promise.take();
  }

  [[nodiscard]] bool await_ready() const { return false; }
  [[nodiscard]] std::coroutine_handle<> await_suspend(std::coroutine_handle<> awaiter) const {
    handle_.promise().awaiter = awaiter;
    return handle_;
  }
  T await_resume() const { return result(); }  // NOLINT(modernize-use-nodiscard)

 private:
  explicit Task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

}  // namespace prorata
