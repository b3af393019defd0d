add_executable(write_rows write_rows.c)
target_link_libraries(write_rows PRIVATE hdf5::hdf5 MPI::MPI_C m)

find_file(REFERENCE_LAPACK lapack/liblapack.a PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
find_file(REFERENCE_BLAS blas/libblas.a PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
if(REFERENCE_LAPACK AND REFERENCE_BLAS)
  add_library(small_blas SHARED small_blas.c ${PROJECT_SOURCE_DIR}/src/linalg/blas.c
              ${PROJECT_SOURCE_DIR}/src/linalg/matrix.c)
  set_target_properties(small_blas PROPERTIES OUTPUT_NAME openblas SOVERSION 0)
  target_link_options(small_blas PRIVATE LINKER:-Bsymbolic,--no-undefined)
  target_link_libraries(small_blas PRIVATE ${REFERENCE_LAPACK} ${REFERENCE_BLAS} m)
endif()

if(LEAP_WITH_CUDA AND LEAP_WITH_NCCL AND TARGET small_blas)
  add_custom_target(bundle_programs)
  add_dependencies(bundle_programs leapshard write_rows small_blas)
else()
  add_custom_target(bundle_programs
    COMMAND ${CMAKE_COMMAND} -E echo 
            "The bundle needs the reference LAPACK, and the headers of CUDA and NCCL: set CUDA_HOME"
    COMMAND ${CMAKE_COMMAND} -E false VERBATIM)
endif()
