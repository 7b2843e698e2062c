include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(PRORATA_PORTABLE)
  set(glibc "^(ld-linux.*|lib(c|dl|m|mvec|pthread|resolv|rt|util))\\.so")
  install(TARGETS prorata_program RUNTIME_DEPENDENCY_SET libraries)
  install(RUNTIME_DEPENDENCY_SET libraries DESTINATION lib/prorata PRE_EXCLUDE_REGEXES ${glibc})
else()
  install(TARGETS prorata_program)
endif()
set_target_properties(prorata PROPERTIES INSTALL_RPATH $<$<BOOL:${PRORATA_PORTABLE}>:$ORIGIN/prorata>)
install(TARGETS prorata EXPORT prorata INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(PRORATA_PORTABLE)  # in a library, the compiler's own folder is where CMake does not remove it
  install(CODE "file(RPATH_SET FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/$<TARGET_FILE_NAME:prorata>\"
                NEW_RPATH [[$ORIGIN/prorata]])")
endif()
install(DIRECTORY include/prorata TYPE INCLUDE)
install(FILES config/systemd/prorata@.service DESTINATION lib/systemd/system)
# Not under doc/, which small systems leave out.
install(PROGRAMS config/slurm/prorata.sbatch DESTINATION ${CMAKE_INSTALL_DATADIR}/prorata)
install(FILES config/prometheus/alerts.yml config/systemd/gpu.conf ${PROJECT_BINARY_DIR}/NOTICES
        DESTINATION ${CMAKE_INSTALL_DATADIR}/prorata)
install(FILES tools/package/prorata.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES tools/package/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME prorata)
install(DIRECTORY config/examples docs TYPE DOC)
install(FILES README.md TYPE DOC)
install(FILES ${PROJECT_BINARY_DIR}/NOTICES TYPE DOC RENAME copyright)

# find_package(prorata) then gives prorata::prorata, which needs nothing else to compile against.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/prorata)
install(EXPORT prorata NAMESPACE prorata:: FILE prorataConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(prorataConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/prorataConfigVersion.cmake DESTINATION ${package_folder})
