cmake_minimum_required(VERSION 3.20)
project(Tessera VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(BUILD_TESTING "Build the tests, which need CMocka" ON)
option(TESSERA_WERROR "Treat compiler warnings as errors" OFF)

add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wstrict-prototypes;-Wvla>")
if(TESSERA_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-Werror>)
endif()

find_package(PkgConfig REQUIRED)
find_package(MPI REQUIRED COMPONENTS C)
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
  set_property(GLOBAL APPEND PROPERTY TESSERA_SUMMARY "${name}: ${state} (${detail})")
endfunction()

# What all code inside the library is compiled with. Results must not depend on fused multiply-adds.
add_library(tessera_internal INTERFACE)
target_include_directories(tessera_internal INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(tessera_internal INTERFACE _GNU_SOURCE TSR_VERSION="${PROJECT_VERSION}")
target_compile_options(tessera_internal INTERFACE -ffp-contract=off -fno-semantic-interposition)

add_library(tessera SHARED)
add_library(Tessera::tessera ALIAS tessera)
set_target_properties(tessera PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(tessera PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tessera PUBLIC MPI::MPI_C PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
target_link_options(tessera PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/exports.map
                    LINKER:-Bsymbolic-functions)

# Add a layer to the library. It sees only the libraries that it names, so the core cannot reach MPI.
function(tessera_add_layer name)
  cmake_parse_arguments(LAYER "" "" "SOURCES;USES" ${ARGN})
  add_library(tessera_${name} OBJECT ${LAYER_SOURCES})
  target_link_libraries(tessera_${name} PRIVATE tessera_internal ${LAYER_USES})
  target_link_libraries(tessera PRIVATE tessera_${name})
endfunction()

foreach(folder src kernels backends/native backends/common backends/cuda backends/opencl dist jobs)
  add_subdirectory(${folder})
endforeach()
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

get_property(summary GLOBAL PROPERTY TESSERA_SUMMARY)
message(STATUS "Tessera ${PROJECT_VERSION}, optional parts:")
foreach(line IN LISTS summary)
  message(STATUS "  ${line}")
endforeach()
