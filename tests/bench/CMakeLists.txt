add_executable(project_scaling project_scaling.c)
target_link_libraries(project_scaling PRIVATE leap)

leap_add_pytest(bench_growth test_simulated_ranks.py)

# compare.py builds its own copy, for the CPU at hand. This one is for the warnings and the linter.
add_library(bench_probes OBJECT probes.c)

# For simulated_ranks.py: the command as a module for SimGrid's SMPI. Only what calls MPI is compiled
# again. The copy of the counters that is compiled for this MPI is for the warnings and the linter.
set(counters smpi/count_mpi.c smpi/count_system.c)
add_library(bench_counters OBJECT ${counters})
target_link_libraries(bench_counters PRIVATE MPI::MPI_C hdf5::hdf5)
find_path(SMPI_INCLUDE smpi.h PATH_SUFFIXES smpi)
find_library(SIMGRID_LIBRARY simgrid)
if(SMPI_INCLUDE AND SIMGRID_LIBRARY)
  file(GLOB callers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/mpi/*.c ${PROJECT_SOURCE_DIR}/src/cli/*.c)
  add_library(smpi_counters SHARED EXCLUDE_FROM_ALL ${counters})
  add_library(smpi_leapshard MODULE EXCLUDE_FROM_ALL ${callers}
              ${PROJECT_SOURCE_DIR}/src/api/task_run.c)
  target_link_libraries(smpi_counters PUBLIC ${SIMGRID_LIBRARY} PRIVATE hdf5::hdf5 ${CMAKE_DL_LIBS})
  target_link_libraries(smpi_leapshard PRIVATE smpi_counters ${SIMGRID_LIBRARY} leap)
  # Each rank loads a copy.
  target_link_options(smpi_leapshard PRIVATE -s)
  foreach(target smpi_counters smpi_leapshard)
    target_include_directories(${target} SYSTEM BEFORE PRIVATE ${SMPI_INCLUDE})
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endforeach()
endif()
