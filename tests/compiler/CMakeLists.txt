foreach(name code edges explain gradients language messages order passes random_programs row_layouts target terms tuples values workloads)
  leap_add_pytest(compiler_${name} test_${name}.py)
endforeach()
leap_add_c_test(compiler_loop_deps test_loop_deps.c leap)
leap_add_c_test(compiler_verify test_verify.c leap)

# Reported as skipped where the build has no simulated GPU.
set(LEAP_PYTHON ${PROJECT_SOURCE_DIR}/tests/gpu/simulate ${LEAP_PYTHON})
leap_add_pytest(compiler_cuda test_cuda.py)
