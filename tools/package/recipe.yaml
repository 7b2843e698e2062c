# The conda package. tools/conda builds it from this checkout, with rattler-build.
package:
  name: prorata
  version: ${{ env.get("PRORATA_VERSION") }}

source:
  path: ../..

build:
  script:
    env:  # for npm, which fetches Chart.js, on a network with its own certificate authority
      NODE_EXTRA_CA_CERTS: ${{ env.get("NODE_EXTRA_CA_CERTS", default="") }}
    content: |
      export CMAKE_BUILD_PARALLEL_LEVEL=$CPU_COUNT
      $PYTHON -m pip install . --verbose --no-deps --no-build-isolation -C build-dir=build \
        -C cmake.define.CMAKE_INSTALL_LIBDIR=lib
      # The C++ library, the manual and the rest. The command replaces pip's script, which needs Python to start.
      cmake --build build
      rm $PREFIX/bin/prorata
      cmake --install build --prefix $PREFIX
      ln -sfr $PREFIX/bin/prorata $SP_DIR/prorata/prorata

requirements:
  build:
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cmake
    - ninja
    - nodejs  # to fetch Chart.js
    - pkg-config
    - libprotobuf
  host:
    - clblast
    - cli11
    - cppzmq
    - eigen
    - fast_float
    - fmt
    - libarchive
    - libboost-headers
    - libhwy
    - libiconv
    - libprotobuf
    - ncurses
    - nlohmann_json
    - openblas * pthreads*
    - opencl-headers
    - pip
    - pybind11
    - python
    - scikit-build-core
    - spdlog >=1.15
    - xxhash
    - yaml-cpp
    - zeromq
    - zlib
  run:
    - libopenblas * pthreads*  # the build that takes concurrent callers
    - numpy >=1.21
    - python

tests:
  - script:
      - prorata --version
      - python -c "import prorata; assert prorata.local(2).multiply([[1, 2]], [3, 4]) == 11"

about:
  summary: Matrix products on mismatched, unreliable machines, with no scheduler
  license_file: build/NOTICES  # those of the libraries in it
