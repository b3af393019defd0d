# What `cmake --install` copies, and the packages that `cpack` makes of it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

add_custom_command(
  OUTPUT leapshard.1
  COMMAND leapshard --man > leapshard.1
  DEPENDS leapshard)
add_custom_target(manual ALL DEPENDS leapshard.1)

# A cluster's MPI and HDF5 are seldom on the loader's path.
set_target_properties(leapshard leapshard_library PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS leapshard)
install(TARGETS leapshard_library EXPORT targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES src/include/leapshard.h TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/leapshard.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
# Laid out as in the checkout, so that the manual's links and commands hold.
install(DIRECTORY jobs/examples DESTINATION ${CMAKE_INSTALL_DOCDIR}/jobs USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE)
file(GLOB slurm_scripts CONFIGURE_DEPENDS jobs/*.sbatch)
install(FILES ${slurm_scripts} DESTINATION ${CMAKE_INSTALL_DOCDIR}/jobs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/leapshard)
install(EXPORT targets NAMESPACE leapshard:: FILE leapshard-targets.cmake
        DESTINATION ${package_folder})
write_basic_package_version_file(leapshard-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/leapshard-config.cmake
              ${PROJECT_BINARY_DIR}/leapshard-config-version.cmake DESTINATION ${package_folder})

# The paths start from the file's own folder, so that a .tar.gz works wherever it is unpacked.
file(RELATIVE_PATH to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mpi_includes)
list(JOIN mpi_includes " " mpi_includes)
list(JOIN MPI_C_LIBRARIES " " mpi_libraries)
configure_file(${CMAKE_CURRENT_LIST_DIR}/leapshard.pc.in leapshard.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/leapshard.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The leapshard project")
set(CPACK_PACKAGE_DESCRIPTION
    "Samples the posterior of a Stan program, or of a C callback, across MPI ranks.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# Besides what it links: it runs the C compiler, and opens SUNDIALS when a program needs it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "gcc, libc6-dev, openmpi-bin, libsundials-cvodes6, libsundials-arkode5")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libopenmpi-dev)
include(CPack)
