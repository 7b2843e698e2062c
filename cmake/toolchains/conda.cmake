# conda-forge's compiler comes with a C library of its own, so the system's headers and libraries do not go with it.
set(CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)
