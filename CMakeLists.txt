cmake_minimum_required(VERSION 3.20)
project(Tessera VERSION 0.1.0 DESCRIPTION "Tensors that span the ranks of an MPI program" LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Inside another project, as through FetchContent, the build type, BUILD_TESTING and the languages are that project's.
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" standalone)
if(standalone)
  option(BUILD_TESTING "Build the tests, which need CMocka" ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
else()
  add_compile_options($<$<CONFIG:>:-O3>)
endif()
option(TESSERA_INSTALL "Add Tessera to what `cmake --install` installs" ON)
option(TESSERA_WERROR "Treat compiler warnings as errors" OFF)
option(TESSERA_WITH_FORTRAN "Build the Fortran module, if there is a compiler and MPI has mpi_f08" ON)
if(standalone AND TESSERA_WITH_FORTRAN)
  include(CheckLanguage)
  check_language(Fortran)
  if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
  else()
    unset(CMAKE_Fortran_COMPILER CACHE) # look again next time
  endif()
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wstrict-prototypes;-Wvla>")
# `omp simd` is a request, and Clang warns of each loop for which it has no vector instructions.
add_compile_options($<$<COMPILE_LANG_AND_ID:C,Clang>:-Wno-pass-failed>)
# gfortran takes each assignment to an unallocated array for a use of its bounds.
add_compile_options("$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-Wall;-Wno-uninitialized;-Wno-maybe-uninitialized>")
if(TESSERA_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:C,Fortran>:-Werror>)
endif()

# Debian tells its MPIs apart by a suffix, as in mpicc.mpich. The launcher and the other wrappers must have the same.
if(NOT DEFINED MPI_EXECUTABLE_SUFFIX AND MPI_C_COMPILER MATCHES "mpicc(\\.[a-z]+)$")
  set(MPI_EXECUTABLE_SUFFIX ${CMAKE_MATCH_1})
endif()
set(mpi_languages C)
if(CMAKE_CXX_COMPILER_LOADED)
  list(APPEND mpi_languages CXX) # in C++, mpi.h may need a further library
endif()

include(dist/package/TesseraMpi.cmake)
find_package(PkgConfig REQUIRED)
find_package(MPI REQUIRED COMPONENTS ${mpi_languages})
tessera_mpi_family(mpi_family "${MPI_C_HEADER_DIR}")
if(mpi_family STREQUAL MPICH) # its MPI_STATUSES_IGNORE is the address 1, which gcc takes for an array with no room
  add_compile_options($<$<COMPILE_LANG_AND_ID:C,GNU>:-Wno-stringop-overflow>)
endif()
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas)

# Report an optional part in the summary that ends configuring. `detail` says what was found, or why it is off.
function(tessera_report name enabled detail)
  set(state off)
  if(enabled)
    set(state on)
  endif()
  string(REPLACE ";" "\\;" detail "${detail}")
  set_property(GLOBAL APPEND PROPERTY TESSERA_SUMMARY "${name}: ${state} (${detail})")
endfunction()

# What all code inside the library is compiled with. Results must not depend on fused multiply-adds.
add_library(tessera_internal INTERFACE)
target_include_directories(tessera_internal INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(tessera_internal INTERFACE _GNU_SOURCE TSR_VERSION="${PROJECT_VERSION}")
target_compile_options(tessera_internal INTERFACE -ffp-contract=off -fno-semantic-interposition)
# Recording copies many views. GCC's generic tuning does that with `rep movs`, which takes several times as long as the
# memcpy() that this tuning calls. The code still runs on any x86.
include(CheckCCompilerFlag)
check_c_compiler_flag(-mtune=znver2 TESSERA_HAS_ZEN_TUNING)
set(recording_options $<$<BOOL:${TESSERA_HAS_ZEN_TUNING}>:-mtune=znver2>)

add_library(tessera SHARED)
add_library(Tessera::tessera ALIAS tessera)
set_target_properties(tessera PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(tessera PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tessera PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
foreach(language IN LISTS mpi_languages)
  target_link_libraries(tessera PUBLIC $<BUILD_INTERFACE:MPI::MPI_${language}>) # TesseraConfig.cmake adds its own
endforeach()
target_link_options(tessera PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/dist/package/exports.map
                    LINKER:-Bsymbolic-functions)

# Add a layer to the library. It sees only the libraries that it names, so the core cannot reach MPI.
function(tessera_add_layer name)
  cmake_parse_arguments(LAYER "" "" "SOURCES;USES" ${ARGN})
  add_library(tessera_${name} OBJECT ${LAYER_SOURCES})
  target_link_libraries(tessera_${name} PRIVATE tessera_internal ${LAYER_USES})
  target_link_libraries(tessera PRIVATE tessera_${name})
endfunction()

foreach(folder src kernels backends/vqsort backends/native backends/common backends/cuda backends/opencl backends/fftw
               dist dist/fortran dist/python/extension jobs)
  add_subdirectory(${folder})
endforeach()
if(TESSERA_INSTALL)
  add_subdirectory(dist/package)
endif()
if(standalone AND BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

get_property(summary GLOBAL PROPERTY TESSERA_SUMMARY)
message(STATUS "Tessera ${PROJECT_VERSION}, optional parts:")
foreach(line IN LISTS summary)
  message(STATUS "  ${line}")
endforeach()
