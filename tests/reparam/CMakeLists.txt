# The command, with a fault that calibration must find.
add_executable(reparam_without_jacobian without_jacobian.c ${cli_sources})
target_link_libraries(reparam_without_jacobian PRIVATE leap)

foreach(name calibration local posteriors runs structure transform)
  leap_add_pytest(reparam_${name} test_${name}.py)
endforeach()
leap_compile_quickly(reparam_structure)
leap_add_simulated_pytest(reparam_cuda test_cuda.py)
