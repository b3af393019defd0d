# The stand-ins, in BUILD/simulator. They are never sanitized: they switch stacks, catch faults, and
# are loaded by programs that are not.
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(options ${property})
  list(FILTER options EXCLUDE REGEX "sanitize")
  set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()

set(folder ${PROJECT_BINARY_DIR}/simulator)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${folder})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${folder})
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
foreach(header machine.h prelude.h prelude_math.h)
  configure_file(device/${header} ${folder}/${header} COPYONLY)
endforeach()

file(GLOB device_sources CONFIGURE_DEPENDS device/*.cpp)
add_executable(simulated-device ${device_sources})
set_target_properties(simulated-device PROPERTIES ENABLE_EXPORTS ON)
target_link_libraries(simulated-device PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_custom_target(gpu_simulator DEPENDS simulated-device)

# The host's side is never the slow part, so it is built for a quick build.
function(leap_stand_in name file_name version)
  add_library(simulated_${name} SHARED ${ARGN})
  set_target_properties(simulated_${name} PROPERTIES OUTPUT_NAME ${file_name} SOVERSION ${version})
  target_compile_options(simulated_${name} PRIVATE -Og -g1)
  target_link_options(simulated_${name} PRIVATE LINKER:-z,nodelete LINKER:-z,defs)
  add_dependencies(gpu_simulator simulated_${name})
  # An empty file ends the search, of the loader and then of toolkits, so LEAP_SIM_WITHOUT hides a
  # real library too.
  file(WRITE ${folder}/empty-toolkit/lib/lib${file_name}.so.${version} "")
  file(WRITE ${folder}/without-${name}/lib${file_name}.so.${version} "")
endfunction()

leap_stand_in(common leapsimulator 1 common/process.cpp)
target_link_libraries(simulated_common PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
file(GLOB driver_sources CONFIGURE_DEPENDS driver/*.cpp)
leap_stand_in(driver cuda 1 ${driver_sources})
target_link_libraries(simulated_driver PUBLIC simulated_common)
leap_stand_in(nvrtc nvrtc ${CUDAToolkit_VERSION_MAJOR} nvrtc.cpp)
target_link_libraries(simulated_nvrtc PRIVATE simulated_common)
leap_stand_in(nccl nccl 2 nccl/nccl.cpp nccl/exchange.cpp)
target_link_libraries(simulated_nccl PRIVATE simulated_driver)
