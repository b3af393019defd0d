cmake_minimum_required(VERSION 3.20)
project(leapshard VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "Bayesian sampler for HPC clusters")

option(BUILD_TESTING "Build the tests too" ON)
option(LEAP_WERROR "Treat warnings as errors" OFF)
option(LEAP_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(LEAP_CUDA "Build the GPU code, if the CUDA toolkit is found" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Optimised CACHE STRING "" FORCE)
endif()
# Unlike Release, this keeps assertions.
set(CMAKE_C_FLAGS_OPTIMISED "-O2 -g")
set(CMAKE_CXX_FLAGS_OPTIMISED "-O2 -g")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The same objects make the command and the shared library.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# No contraction: the ranks of a group must take the same decisions on unlike CPUs.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno
                    $<$<BOOL:${LEAP_WERROR}>:-Werror>)
# GCC 12.2's loop vectoriser gets some sums wrong (src/jit/toolchain.c).
add_compile_options(-fno-tree-vectorize -ftree-slp-vectorize)
add_compile_definitions(_GNU_SOURCE LEAP_VERSION="${PROJECT_VERSION}")
if(LEAP_SANITIZE)
  add_compile_definitions(LEAP_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)

set(MPI_CXX_SKIP_MPICXX ON)
set(HDF5_PREFER_PARALLEL ON)
find_package(MPI REQUIRED COMPONENTS C)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C HL)
if(NOT HDF5_IS_PARALLEL)
  message(FATAL_ERROR "leapshard needs parallel HDF5 (on Debian, libhdf5-openmpi-dev)")
endif()
find_package(ZLIB REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(RAPIDJSON_INCLUDE rapidjson/reader.h REQUIRED)
find_path(RANDOM123_INCLUDE Random123/philox.h REQUIRED)
find_path(XXHASH_INCLUDE xxhash.h REQUIRED)
set(BLA_VENDOR OpenBLAS)
find_package(LAPACK REQUIRED)
find_path(CBLAS_INCLUDE cblas.h PATH_SUFFIXES openblas REQUIRED)
find_path(LAPACK_INCLUDE lapack.h PATH_SUFFIXES openblas REQUIRED)
# SUNDIALS is opened when a program solves an ODE, so only its headers are needed.
find_path(SUNDIALS_INCLUDE cvodes/cvodes.h REQUIRED)
file(STRINGS ${SUNDIALS_INCLUDE}/sundials/sundials_config.h sundials_6
     REGEX "define SUNDIALS_VERSION_MAJOR 6$")
if(NOT sundials_6)
  message(FATAL_ERROR "leapshard needs SUNDIALS 6, and ${SUNDIALS_INCLUDE} has another version")
endif()
include_directories(SYSTEM ${RAPIDJSON_INCLUDE} ${RANDOM123_INCLUDE} ${XXHASH_INCLUDE}
                    ${CBLAS_INCLUDE} ${LAPACK_INCLUDE} ${SUNDIALS_INCLUDE})

# Only CUDA's and NCCL's headers are needed: their libraries are opened at run time.
set(LEAP_WITH_CUDA OFF)
set(LEAP_WITH_NCCL OFF)
if(LEAP_CUDA)
  if(NOT DEFINED ENV{CUDAToolkit_ROOT} AND EXISTS "$ENV{CUDA_HOME}/bin/nvcc")
    set(CUDAToolkit_ROOT $ENV{CUDA_HOME} CACHE PATH "The CUDA toolkit")
  endif()
  find_package(CUDAToolkit 12)
endif()
if(CUDAToolkit_FOUND)
  set(LEAP_WITH_CUDA ON)
  add_compile_definitions(LEAP_WITH_CUDA)
  include_directories(SYSTEM ${CUDAToolkit_INCLUDE_DIRS})
  find_path(LEAP_NCCL_INCLUDE nccl.h HINTS ENV NCCL_HOME ${CUDAToolkit_INCLUDE_DIRS}
            PATH_SUFFIXES include)
  if(LEAP_NCCL_INCLUDE)
    set(LEAP_WITH_NCCL ON)
    add_compile_definitions(LEAP_WITH_NCCL)
    include_directories(SYSTEM ${LEAP_NCCL_INCLUDE})
  endif()
endif()
message(STATUS "GPU code (needs CUDA 12 or later): ${LEAP_WITH_CUDA}. NCCL: ${LEAP_WITH_NCCL}")

# Everything but the command. .ci/lint holds its includes to the folders of docs/architecture.md.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     src/*.c src/*.cpp mpi/*.c io/*.c io/*.cpp)
list(FILTER sources EXCLUDE REGEX "^src/cli/")
if(NOT LEAP_WITH_CUDA)
  list(FILTER sources EXCLUDE REGEX "^src/[a-z]+/cuda/")
endif()

# The binary carries the Stan library, and the headers that generated code includes. With the
# compiler's source, they make the identity of the build that is part of every cache key.
file(GLOB library_files CONFIGURE_DEPENDS src/library/*.stan)
file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS kernels/*.h kernels/*.cu)
file(GLOB_RECURSE compiler_files CONFIGURE_DEPENDS src/base/*.[ch] src/lang/*.[ch] src/compiler/*.[ch])
add_custom_command(
  OUTPUT embedded.c
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=embedded.c -DROOT=${PROJECT_SOURCE_DIR}
          "-DLIBRARY=${library_files}" "-DKERNELS=${kernel_files}" "-DSOURCES=${compiler_files}"
          -P ${PROJECT_SOURCE_DIR}/src/embed/embed.cmake
  DEPENDS src/embed/embed.cmake ${library_files} ${kernel_files} ${compiler_files}
  VERBATIM)

add_library(leap STATIC ${sources} ${PROJECT_BINARY_DIR}/embedded.c)
target_link_libraries(leap PUBLIC m ${CMAKE_DL_LIBS} Threads::Threads OpenMP::OpenMP_C MPI::MPI_C
                      hdf5::hdf5_hl hdf5::hdf5 LAPACK::LAPACK ${CSV_LIBRARY} ZLIB::ZLIB)
set_property(SOURCE src/base/dynload.c
             PROPERTY COMPILE_DEFINITIONS LEAP_CUDA_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
set_target_properties(leap PROPERTIES C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(leapshard ${cli_sources})
target_link_libraries(leapshard PRIVATE leap)
foreach(target leap leapshard)
  target_compile_options(${target} PRIVATE -Wcast-qual)
endforeach()

# The command has the library inside it, so that it runs wherever it is copied.
add_library(leapshard_library SHARED src/api/task.c src/api/task_run.c)
set(exports ${PROJECT_SOURCE_DIR}/src/api/exports.map)
set_target_properties(leapshard_library PROPERTIES
  OUTPUT_NAME leapshard EXPORT_NAME leapshard VERSION ${PROJECT_VERSION} SOVERSION 0
  C_VISIBILITY_PRESET hidden LINK_DEPENDS ${exports})
target_link_libraries(leapshard_library PUBLIC $<BUILD_INTERFACE:MPI::MPI_C> PRIVATE leap)
# Its streams and OpenMP's threads outlive a call, so it is never unloaded.
target_link_options(leapshard_library PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
target_include_directories(leapshard_library
                           INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src/include>)

if(NOT LEAP_SANITIZE)
  include(src/api/package/install.cmake)
endif()
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
