add_executable(api_client client.c)
target_link_libraries(api_client PRIVATE leapshard_library hdf5::hdf5 m)
if(LEAP_SANITIZE)
  target_sources(api_client PRIVATE $<TARGET_OBJECTS:mpi_leaks>)
endif()
leap_add_pytest(api_tasks test_tasks.py)

# That the command links against the shared library shows that it is a client of the interface.
add_executable(api_command ${cli_sources} ${PROJECT_SOURCE_DIR}/mpi/launch.c)
target_link_libraries(api_command PRIVATE leapshard_library m)

# test_install.py builds this as an outside project. Here it only tells the linter how.
add_library(callback_example OBJECT EXCLUDE_FROM_ALL
            ${PROJECT_SOURCE_DIR}/jobs/examples/callback/callback.c)
target_link_libraries(callback_example PRIVATE leapshard_library)
if(NOT LEAP_SANITIZE)
  leap_add_pytest(api_install test_install.py)
endif()

if(LEAP_WITH_NCCL AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND NOT LEAP_SANITIZE)
  add_executable(api_cuda_client cuda_client.c)
  target_link_libraries(api_cuda_client PRIVATE leapshard_library simulated_driver simulated_nvrtc)
  leap_add_pytest(api_cuda test_cuda.py)
endif()
