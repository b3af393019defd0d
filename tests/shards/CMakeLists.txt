foreach(name idioms local local_runs row_axes runs scratch)
  leap_add_pytest(shards_${name} test_${name}.py)
endforeach()
leap_compile_quickly(shards_local)

# Reported as skipped where the build has no simulated GPU.
set(LEAP_PYTHON ${PROJECT_SOURCE_DIR}/tests/gpu/simulate ${LEAP_PYTHON})
leap_add_pytest(shards_cuda test_cuda.py)
