add_executable(mpi_control test_control.c)
target_link_libraries(mpi_control PRIVATE leap)
add_test(NAME mpi_control COMMAND ${MPIEXEC_EXECUTABLE} -n 4 $<TARGET_FILE:mpi_control>)
leap_configure_test(mpi_control)

if(NOT LEAP_SANITIZE)
  add_library(count_allocations MODULE count_allocations.c)
  target_link_libraries(count_allocations PRIVATE ${CMAKE_DL_LIBS})
endif()

foreach(shim file_system inject_faults)
  add_library(${shim} MODULE ${shim}.c)
  target_link_libraries(${shim} PRIVATE ${CMAKE_DL_LIBS})
endforeach()

add_library(unlike_sums MODULE unlike_sums.c)
target_link_libraries(unlike_sums PRIVATE MPI::MPI_C)

foreach(name algorithms commands copies failures faults files layouts local_parameters resume
             summarise)
  leap_add_pytest(mpi_${name} test_${name}.py)
endforeach()
