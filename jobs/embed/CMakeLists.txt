# A project of its own, which uses an installed Tessera:
#
#     cmake -S jobs/embed -B build-embed -DCMAKE_PREFIX_PATH=PREFIX
#     cmake --build build-embed && ctest --test-dir build-embed
cmake_minimum_required(VERSION 3.20)
project(TesseraEmbed LANGUAGES C)

include(CheckLanguage)
check_language(Fortran)
if(CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
endif()

find_package(Tessera REQUIRED)
enable_testing()

# Run a program on several numbers of ranks. It checks its own results.
function(add_mpi_tests program)
  foreach(ranks 1 2 4)
    add_test(NAME ${program}.${ranks} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS}
                                              $<TARGET_FILE:${program}>)
    # Open MPI refuses more ranks than cores, and root, as in a container, unless it is told otherwise.
    set(environment OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
                    OMPI_MCA_mpi_yield_when_idle=1 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)
    set_tests_properties(${program}.${ranks} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)
  endforeach()
endfunction()

add_executable(poisson poisson.c)
target_compile_features(poisson PRIVATE c_std_11)
target_link_libraries(poisson PRIVATE Tessera::tessera m)
add_mpi_tests(poisson)

if(TARGET Tessera::fortran)
  add_executable(snapshots snapshots.f90)
  target_link_libraries(snapshots PRIVATE Tessera::fortran)
  add_mpi_tests(snapshots)
else()
  message(STATUS "Skipped: snapshots, which needs a Fortran compiler, and a Tessera that has the module")
endif()
