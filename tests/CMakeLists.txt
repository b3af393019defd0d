set(LEAP_PYTHON python3 CACHE STRING "Python with the packages of tests/requirements.txt")
option(LEAP_REQUIRE_SUITES "Fail if a suite of the simulated GPU or of SLURM is skipped" OFF)

# Open MPI on one machine: as root too, with more ranks than cores, over shared memory alone.
set(LEAP_TEST_ENVIRONMENT
    OMPI_ALLOW_RUN_AS_ROOT=1
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1
    OMPI_MCA_mpi_yield_when_idle=1
    OMPI_MCA_hwloc_base_binding_policy=none
    OMPI_MCA_pml=ob1
    OMPI_MCA_btl=self,vader
    OMPI_MCA_btl_vader_single_copy_mechanism=none
    OMPI_MCA_oob_tcp_if_include=lo
    OMPI_MCA_plm=isolated
    OMPI_MCA_ess_singleton_isolated=1
    LEAPSHARD_CACHE=${PROJECT_BINARY_DIR}/test-cache
    PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}
    LEAP_BUILD_DIR=${PROJECT_BINARY_DIR}
    LEAP_SOURCE_DIR=${PROJECT_SOURCE_DIR}
    LEAP_BINARY=${PROJECT_BINARY_DIR}/leapshard
    LEAP_MPIEXEC=${MPIEXEC_EXECUTABLE})
add_library(mpi_leaks OBJECT EXCLUDE_FROM_ALL support/mpi_leaks.c)
target_link_libraries(mpi_leaks PRIVATE MPI::MPI_C)
if(LEAP_SANITIZE)
  target_sources(leap PRIVATE $<TARGET_OBJECTS:mpi_leaks>)
  # A finding has an exit status of its own, so that no test takes it for an expected failure. Before
  # GCC 14, the leak check can crash on the thread-local storage of a loaded library if it tracks that.
  list(APPEND LEAP_TEST_ENVIRONMENT
       LEAP_SANITIZE=1
       ASAN_OPTIONS=allocator_may_return_null=1:intercept_tls_get_addr=0:exitcode=99
       LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/leaks.supp:print_suppressions=0
       UBSAN_OPTIONS=print_stacktrace=1:exitcode=99)
endif()

# Gives a test that is already added the common environment and a time limit.
function(leap_configure_test name)
  # Two mpiruns that share a temporary folder can remove it under each other.
  set(own_folder OMPI_MCA_orte_tmpdir_base=/tmp/leapshard-$ENV{USER}-${name})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${LEAP_TEST_ENVIRONMENT};${own_folder}" TIMEOUT 600)
  # A test that cannot run here exits with 77, which is a failure unless CTest is told otherwise.
  if(NOT (LEAP_REQUIRE_SUITES AND name MATCHES "^gpu_|_cuda$|^cluster_slurm$"))
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endfunction()

# A C program, whose target is NAME too. It runs in its suite's build folder.
function(leap_add_c_test name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN} m)
  add_test(NAME ${name} COMMAND ${name})
  leap_configure_test(${name})
endfunction()

# A pytest file, which can import tests/support as `support`.
function(leap_add_pytest name file)
  get_filename_component(path ${file} ABSOLUTE)
  add_test(NAME ${name} COMMAND ${LEAP_PYTHON} -B -m pytest -q -ra -p no:cacheprovider
           --confcutdir=${PROJECT_SOURCE_DIR}/tests ${path})
  leap_configure_test(${name})
  # The longest kinds start first and the C programs last, so that no core idles at the end.
  if(name MATCHES "^(cluster|compiler|gpu|library)_")
    set_tests_properties(${name} PROPERTIES COST 2)
  else()
    set_tests_properties(${name} PROPERTIES COST 1)
  endif()
endfunction()

# For a test that mostly waits for the C compiler. What that makes stays out of the others' cache.
function(leap_compile_quickly name)
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT
               LEAPSHARD_CC=${PROJECT_SOURCE_DIR}/tests/support/quick_cc
               LEAPSHARD_CACHE=${PROJECT_BINARY_DIR}/test-cache-quick)
endfunction()

# Each folder here with a CMakeLists.txt is one suite.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
