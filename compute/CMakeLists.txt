prorata_library(compute
  SOURCES blocks/*.cpp coding/*.cpp kernels/*.cpp kernels/simd/*.cpp placement/*.cpp sparse/*.cpp
  USES base
  PRIVATE Eigen3::Eigen PkgConfig::Highway)
file(GLOB simd_sources kernels/simd/*.cpp)
set_source_files_properties(${simd_sources} PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON  # each includes itself
  COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR);HWY_COMPILE_ALL_ATTAINABLE")

# Apart, so that a client loads no BLAS.
prorata_library(cpu SOURCES kernels/cpu/*.cpp USES compute PRIVATE OpenBLAS)

# Nothing of OpenCL is linked. The device's driver compiles kernels.cl, so its text goes into the program.
if(OPENCL_HEADERS)
  set(driver accelerator/opencl/*.cpp)
  # Compiled but not linked, so that it is linted and stays whole.
  add_library(without_opencl OBJECT accelerator/no_opencl/devices.cpp)
  target_link_libraries(without_opencl PRIVATE prorata_compute)
else()
  set(driver accelerator/no_opencl/*.cpp)
endif()
prorata_library(accelerator SOURCES accelerator/*.cpp ${driver} USES compute system)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS accelerator/kernels.cl)
file(READ accelerator/kernels.cl kernels)
file(CONFIGURE OUTPUT kernel_source.hpp CONTENT "inline const char* const kernel_source = R\"cl(@kernels@)cl\";\n" @ONLY)
target_include_directories(prorata_accelerator SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${OPENCL_HEADERS})
