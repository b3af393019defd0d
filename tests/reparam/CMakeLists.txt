# The command, with a fault that calibration must find.
add_executable(reparam_without_jacobian without_jacobian.c ${cli_sources})
target_link_libraries(reparam_without_jacobian PRIVATE leap)

add_executable(reparam_prober test_prober.c)
target_link_libraries(reparam_prober PRIVATE leap)
add_test(NAME reparam_prober COMMAND ${MPIEXEC_EXECUTABLE} -n 3 $<TARGET_FILE:reparam_prober>)
leap_configure_test(reparam_prober)

foreach(name calibration local posteriors runs structure transform)
  leap_add_pytest(reparam_${name} test_${name}.py)
endforeach()
leap_compile_quickly(reparam_structure)
leap_add_simulated_pytest(reparam_cuda test_cuda.py)
