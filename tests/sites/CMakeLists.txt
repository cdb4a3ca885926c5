# What other sites' drivers and libraries do, by mocks that the tests preload from the folder lib/mocks.
function(tessera_add_mock name source)
  add_library(mock_${name} SHARED ${source})
  set_target_properties(mock_${name} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY
                                                                   ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/mocks)
endfunction()

if(CMAKE_C_FLAGS MATCHES "-fsanitize") # its library must be the first to load
  return()
endif()
tessera_add_mock(stalled_lapack stalled_lapack.c)
target_link_libraries(mock_stalled_lapack PRIVATE tessera_internal)
target_compile_options(mock_stalled_lapack PRIVATE -Wno-unused-parameter -Wno-missing-prototypes)
tessera_add_test(sites.lapack native COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_sites.py StalledIterations)

add_executable(test_address_space test_address_space.c)
target_link_libraries(test_address_space PRIVATE tessera_test_support)
target_compile_definitions(test_address_space PRIVATE HAS_SCALAPACK=$<TARGET_EXISTS:tessera_scalapack>
                                                      HAS_FFTW=$<TARGET_EXISTS:tessera_fftw>)
tessera_add_test(test_address_space native RANKS 3 COMMAND env TESSERA_JIT=0 $<TARGET_FILE:test_address_space>)

if(cuda IN_LIST accelerators)
  tessera_add_mock(cuda mock_cuda.c)
  target_include_directories(mock_cuda SYSTEM PRIVATE $<TARGET_PROPERTY:tessera_cuda,INCLUDE_DIRECTORIES>)
  target_link_libraries(mock_cuda PRIVATE MPI::MPI_C)
  set_target_properties(mock_cuda PROPERTIES SOVERSION 1)
  tessera_add_mock(ucp mock_ucx.c)
  tessera_add_mock(uct_cuda mock_ucx.c)
  set_target_properties(mock_ucp mock_uct_cuda PROPERTIES SOVERSION 0)
  tessera_add_test(sites.cuda native COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_sites.py Cuda)
endif()
if(opencl IN_LIST accelerators)
  tessera_add_mock(small_buffers small_buffers.c)
  target_include_directories(mock_small_buffers SYSTEM PRIVATE $<TARGET_PROPERTY:tessera_opencl,INCLUDE_DIRECTORIES>)
  target_link_libraries(mock_small_buffers PRIVATE ${CMAKE_DL_LIBS})
  tessera_add_test(sites.opencl opencl COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_sites.py SmallBuffers)
endif()
