leap_add_pytest(cluster_cache test_cache.py)
leap_add_pytest(cluster_paths test_paths.py)
leap_add_pytest(cluster_compile test_compile.py)
leap_add_pytest(cluster_limits test_limits.py)

# These test the scripts and the launchers more than the C, and mostly wait.
if(NOT LEAP_SANITIZE)
  set(LEAP_PYTHON ${CMAKE_CURRENT_SOURCE_DIR}/isolate ${LEAP_PYTHON})
  leap_add_pytest(cluster_slurm test_slurm.py)
  leap_add_pytest(cluster_network test_network.py)
endif()
