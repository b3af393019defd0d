if(LEAP_WITH_CUDA AND LEAP_WITH_NCCL AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_subdirectory(simulator)
endif()

# A pytest file that needs the simulated GPU, and is reported as skipped without it.
function(leap_add_simulated_pytest name file)
  if(TARGET gpu_simulator)
    leap_add_pytest(${name} ${file})
  else()
    add_test(NAME ${name} COMMAND sh -c "echo 'needs x86-64, and the headers of CUDA and NCCL'; exit 77")
    leap_configure_test(${name})
  endif()
endfunction()

leap_add_pytest(gpu_devices test_devices.py)
if(TARGET CUDA::nvrtc)
  leap_add_c_test(gpu_cuda_compile test_cuda_compile.c leap)
endif()

add_subdirectory(hardware)
# A sanitised binary gives the same CUDA, and cannot be bundled.
if(NOT LEAP_SANITIZE)
  leap_add_simulated_pytest(gpu_compilers test_compilers.py)
  set_property(TEST gpu_compilers APPEND PROPERTY
               ENVIRONMENT LEAP_NVCC=${CUDAToolkit_NVCC_EXECUTABLE} LEAP_NVRTC=${CUDA_nvrtc_LIBRARY})
  leap_add_simulated_pytest(gpu_bundle test_bundle.py)
endif()
# The simulated GPU itself is never sanitised.
if(NOT LEAP_SANITIZE)
  leap_add_simulated_pytest(gpu_simulator simulator/tests)
endif()
leap_add_simulated_pytest(gpu_engine test_engine.py)
leap_add_simulated_pytest(gpu_checkpoints test_checkpoints.py)
leap_add_simulated_pytest(gpu_draws test_draws.py)
