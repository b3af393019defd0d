leap_add_pytest(collapse_results test_results.py)
leap_add_pytest(collapse_choices test_choices.py)

# Reported as skipped where the build has no simulated GPU.
set(LEAP_PYTHON ${PROJECT_SOURCE_DIR}/tests/gpu/simulate ${LEAP_PYTHON})
leap_add_pytest(collapse_cuda test_cuda.py)
