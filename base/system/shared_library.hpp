#pragma once

#include <string>

namespace prorata {

// A library that is loaded at run time, so that the program also runs where it is missing. It is never unloaded.
class SharedLibrary {
 public:
  // `remedy` ends the message of the InputError that this and find() throw.
  SharedLibrary(const char* file, std::string remedy);

  template <typename Function>
  [[nodiscard]] Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));  // NOLINT(cppcoreguidelines-pro-type-reinterpret-cast)
  }

 private:
  [[nodiscard]] void* address_of(const char* name) const;
  [[noreturn]] void fail() const;

  void* handle_;
  std::string remedy_;
};

}  // namespace prorata
