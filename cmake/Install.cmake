include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS prorata_program)
install(TARGETS prorata EXPORT prorata INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/prorata TYPE INCLUDE)

# find_package(prorata) then gives prorata::prorata, which needs nothing else to compile against.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/prorata)
install(EXPORT prorata NAMESPACE prorata:: FILE prorataConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(prorataConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/prorataConfigVersion.cmake DESTINATION ${package_folder})
