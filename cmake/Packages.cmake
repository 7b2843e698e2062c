# CPack makes the Debian package, or from a portable build the archive.
if(PRORATA_PORTABLE)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME prorata-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
else()
  set(CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_CONTACT "The prorata project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "matrix products on mismatched, unreliable machines")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Agents agree on shares in proportion to their speed and compute erasure-coded\nblocks, which a sink decodes and checks.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION math)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Of Debian's three builds of OpenBLAS, this one takes concurrent callers. An agent loads libsystemd at run
# time, and its unit reloads with kill(1).
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenblas0-pthread, libsystemd0, procps")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openssh-client, ocl-icd-libopencl1, libclblast1")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/tools/package/postinst
                                       ${PROJECT_SOURCE_DIR}/tools/package/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
