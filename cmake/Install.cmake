include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS prorata_program)
install(TARGETS prorata EXPORT prorata INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/prorata TYPE INCLUDE)
install(FILES config/systemd/prorata@.service DESTINATION lib/systemd/system)
# Not under doc/, which small systems leave out.
install(PROGRAMS config/slurm/prorata.sbatch DESTINATION ${CMAKE_INSTALL_DATADIR}/prorata)
install(FILES config/prometheus/alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/prorata)
install(FILES tools/package/prorata.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES tools/package/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME prorata)
install(DIRECTORY config/examples docs TYPE DOC)
install(FILES README.md tools/package/copyright TYPE DOC)

# find_package(prorata) then gives prorata::prorata, which needs nothing else to compile against.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/prorata)
install(EXPORT prorata NAMESPACE prorata:: FILE prorataConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(prorataConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/prorataConfigVersion.cmake DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The prorata project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "matrix products on mismatched, unreliable machines")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Agents agree on shares in proportion to their speed and compute erasure-coded\nblocks, which a sink decodes and checks.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION math)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Of Debian's three builds of OpenBLAS, this one takes concurrent callers. The unit reloads with kill(1).
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenblas0-pthread, procps")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openssh-client")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/tools/package/postinst
                                       ${PROJECT_SOURCE_DIR}/tools/package/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
