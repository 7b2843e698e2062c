# Cross-compiles with Debian's compiler against its arm64 packages, and runs the tests under QEMU.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)
set(ENV{PKG_CONFIG_LIBDIR} /usr/lib/aarch64-linux-gnu/pkgconfig:/usr/share/pkgconfig)
# Debian 12 cannot install libyaml-cpp-dev for two processors at once. The headers are the same.
set(YamlCpp_LIBRARY /usr/lib/aarch64-linux-gnu/libyaml-cpp.so.0.7 CACHE FILEPATH "")
