# Level 1 is the compiler's default target: SSE2, or NEON on Arm.
set(levels 1)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND levels 3 4)
endif()

foreach(level ${levels})
  add_library(simd_lanes_${level} OBJECT lanes.c)
  target_compile_definitions(simd_lanes_${level} PUBLIC X86_LEVEL=${level})
  target_compile_options(simd_lanes_${level} PRIVATE -g0 -fno-math-errno -ffp-contract=fast -fwrapv
                         -Wno-psabi
                         $<$<NOT:$<EQUAL:${level},1>>:-march=x86-64-v${level}>)
  leap_add_c_test(simd_level_${level} test_simd.c simd_lanes_${level})
  add_executable(simd_probe_${level} probe.c)
  target_link_libraries(simd_probe_${level} PRIVATE simd_lanes_${level} m)
endforeach()

leap_add_pytest(special_functions test_special.py)
