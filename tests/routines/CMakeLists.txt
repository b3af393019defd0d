foreach(topic conditioning dense early_exit integrators recursion solver_budget)
  leap_add_pytest(routines_${topic} test_${topic}.py)
  leap_compile_quickly(routines_${topic})
endforeach()

# Reported as skipped where the build has no simulated GPU.
set(LEAP_PYTHON ${PROJECT_SOURCE_DIR}/tests/gpu/simulate ${LEAP_PYTHON})
leap_add_pytest(routines_cuda test_cuda.py)
