# shellcheck shell=sh
# What tools/wheel and tools/archive share: the tools and libraries of a build that needs only glibc 2.28.
. tools/environment

# A wheel must make do with the system's libstdc++, which may be as old as its glibc. So our own code links that
# statically, as does yaml-cpp, and ZeroMQ and protobuf are the last builds that need no newer one. The usual
# libarchive would bring LZO, and so the GPL. The usual libxml2 would bring 30 MB of ICU.
conda_install build/portable/tools cxx-compiler sysroot_linux-"$(uname -m | sed s/x86_//)"=2.28 cmake ninja \
  pkg-config libboost-headers cli11 eigen fmt 'openblas=*=pthreads*' 'spdlog>=1.15' xxhash yaml-cpp-static \
  zeromq=4.3.4 cppzmq nlohmann_json pybind11-global 'libarchive=*=lgpl*' 'libxml2-16=*=hbdfff7e*' fast_float libhwy \
  ncurses zlib clblast opencl-headers
conda_install build/portable/tools --no-deps libprotobuf=3.19.4  # it asks for an old zlib, but works with any
conda_install build/portable/helpers auditwheel patchelf nodejs
conda_use build/portable/tools
export PATH="$PATH:$PWD/build/portable/helpers/bin"
mkdir -p build/dist
