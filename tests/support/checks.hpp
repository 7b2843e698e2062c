#pragma once

#include <doctest/doctest.h>

#include <initializer_list>
#include <string>

namespace prorata::test {

// The text of the exception that `action` must throw.
template <typename Exception, typename Action>
std::string message_of(Action action) {
  try {
    action();
  } catch (const Exception& error) {
    return error.what();
  }
  FAIL("nothing was thrown");
  return "";
}

inline void check_mentions(const std::string& text, std::initializer_list<const char*> parts) {
  for (const std::string part : parts)
    CHECK_MESSAGE(text.find(part) != std::string::npos, "no '", part, "' in: ", text);
}

}  // namespace prorata::test
