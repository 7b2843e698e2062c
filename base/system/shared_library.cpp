#include "base/system/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <utility>

#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {

SharedLibrary::SharedLibrary(const char* file, std::string remedy)
    : handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL)), remedy_(std::move(remedy)) {
  if (handle_ == nullptr) fail();
}

void* SharedLibrary::address_of(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail();
  return address;
}

void SharedLibrary::fail() const {
  const char* why = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread
  throw InputError(fmt::format("{}; {}", printable(why != nullptr ? why : "a library cannot be loaded"), remedy_));
}

}  // namespace prorata
