# Suites that play the host program, and so link what a host would: BLAS, ScaLAPACK, OpenCL or the CUDA runtime.

# add_host_suite(NAME DEVICES ... RANKS ... SOURCES ... LIBRARIES ...). With MISSING set, it says why it is skipped.
function(add_host_suite name)
  cmake_parse_arguments(SUITE "" "MISSING" "DEVICES;RANKS;SOURCES;LIBRARIES" ${ARGN})
  if(SUITE_MISSING)
    tessera_add_test(${name} native COMMAND sh -c "echo 'skipped: ${SUITE_MISSING}' && exit 77")
    return()
  endif()
  add_executable(${name} ${SUITE_SOURCES})
  target_link_libraries(${name} PRIVATE tessera_test_support ${SUITE_LIBRARIES})
  foreach(device IN LISTS SUITE_DEVICES)
    foreach(ranks IN LISTS SUITE_RANKS)
      tessera_add_test(${name} ${device} RANKS ${ranks} COMMAND $<TARGET_FILE:${name}>)
    endforeach()
  endforeach()
endfunction()

add_host_suite(test_guest DEVICES native ${accelerators} RANKS 1 3 4 SOURCES test_guest.c
               LIBRARIES PkgConfig::OPENBLAS OpenMP::OpenMP_C)

tessera_add_test(test_exports native COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:tessera> -P
                                             ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)

if(TESSERA_SCALAPACK_LIBRARY)
  add_host_suite(test_scalapack DEVICES native RANKS 1 2 4 7 SOURCES test_scalapack.c
                 LIBRARIES ${TESSERA_SCALAPACK_LIBRARY} PkgConfig::OPENBLAS)
else()
  add_host_suite(test_scalapack MISSING "there is no ScaLAPACK for this MPI")
endif()

if(TARGET tessera_fftw)
  pkg_check_modules(HOST_FFTW REQUIRED IMPORTED_TARGET fftw3)
  add_host_suite(test_fftw DEVICES native ${accelerators} RANKS 3 SOURCES test_fftw.c LIBRARIES PkgConfig::HOST_FFTW)
  target_compile_definitions(test_fftw PRIVATE HAS_PRIVATE_FFTW=$<BOOL:${TESSERA_PRIVATE_FFTW}>)
else()
  add_host_suite(test_fftw MISSING "the FFTW module is not built")
endif()

if(opencl IN_LIST accelerators)
  find_package(OpenCL REQUIRED)
  add_host_suite(test_queue DEVICES opencl RANKS 1 3 SOURCES test_queue.c queue_opencl.c LIBRARIES OpenCL::OpenCL)
else()
  add_host_suite(test_queue MISSING "the OpenCL backend is not built")
endif()

if(cuda IN_LIST accelerators)
  find_package(CUDAToolkit REQUIRED)
endif()
if(TARGET CUDA::cudart)
  add_host_suite(test_stream DEVICES cuda RANKS 1 3 SOURCES test_queue.c queue_cuda.c LIBRARIES CUDA::cudart)
else()
  add_host_suite(test_stream MISSING "the CUDA backend is not built, or the toolkit has no runtime")
endif()
