# unit/test_*.c run as one process. ranks/test_*.c run under mpirun, on each kind of device that is built.
# A test's labels are its kind of device and its tier, which tessera_test_tier() chooses.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

set(environment
    OMPI_ALLOW_RUN_AS_ROOT=1
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    OMPI_MCA_hwloc_base_binding_policy=none
    OMPI_MCA_mpi_yield_when_idle=1 # or ranks that share a core spin through each other's time
    OMPI_MCA_pml=ob1
    OMPI_MCA_btl=self,vader
    TESSERA_JIT=wait # or a test would end before its compiled kernels had run
    POCL_WORK_GROUP_SPECIALIZATION=0
    POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/cache/pocl
    XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache
    CUDA_CACHE_PATH=${PROJECT_BINARY_DIR}/cache/cuda)

# These halve the cost of starting Open MPI: hwloc loads no OpenCL driver, a lone process forks no daemon, and mpirun
# does not sleep before it ends a job that has failed. The tests of signals, hosts and launchers start as a user's job does.
set(quick_start HWLOC_PLUGINS_BLACKLIST=hwloc_opencl,hwloc_gl OMPI_MCA_ess_singleton_isolated=1
                OMPI_MCA_odls_base_sigkill_timeout=0)
set(usual_start "jobs|info|pocl_cache|signals|guest|package|slurm")

# Most of a test's time on an accelerator goes to compiling kernels, so the quick tier runs only these SUITE:RANKS there.
set(device_sample test_folds:1 test_halo:3 test_placement:3 test_queue:3 test_stream:3 command.pocl_cache:)
# These compile hundreds of kernels on an accelerator, so only a full run has them there.
set(slow_on_devices "^command\\.(jobs|large_programs|whole_programs|maths|scan)\\.(cuda|opencl)$")
# These open their own accelerators, and are no part of that sample.
set(accelerators_only "^test_(device_kernels|nvrtc)$")
# What these check is the same on every device, or a suite of tests/unit covers the rest, so they run on each accelerator only once.
set(device_blind "^test_(agree|call_pairs|loaded_layouts|checkpoint_folders|shared_files|sort|dynamic|take)$")

set(accelerators)
get_property(summary GLOBAL PROPERTY TESSERA_SUMMARY)
string(TOLOWER "${summary}" summary)
foreach(device cuda opencl)
  if(summary MATCHES "(^|;)${device}: on ")
    list(APPEND accelerators ${device})
  endif()
endforeach()

# Set `tier` for a test whose `ranks` may be empty. tests/run runs `quick`, CI adds `repeat`, and a full run adds `full`.
# Three ranks give uneven blocks and a context that compares them. Four give a grid, and a context that trusts them.
function(tessera_test_tier suite device ranks)
  set(tier repeat)
  if("${suite}:${ranks}" IN_LIST device_sample AND NOT device STREQUAL native)
    set(tier quick)
  elseif(suite MATCHES "^test_full_|${slow_on_devices}" OR (NOT device STREQUAL native AND ranks MATCHES "^[124]$"))
    set(tier full)
  elseif(device STREQUAL native AND NOT suite MATCHES "${accelerators_only}")
    if(NOT ranks OR ranks MATCHES "^[34]$")
      set(tier quick)
    endif()
  endif()
  set(tier ${tier} PARENT_SCOPE)
endfunction()

# Register COMMAND as a test on one kind of device, under mpirun if RANKS is given. Exit status 77 is a skip.
function(tessera_add_test name device)
  cmake_parse_arguments(TEST "" "RANKS" "COMMAND" ${ARGN})
  tessera_test_tier(${name} ${device} "${TEST_RANKS}")
  if(TEST_RANKS)
    string(APPEND name .${device}.${TEST_RANKS})
    list(PREPEND TEST_COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${TEST_RANKS})
  endif()
  add_test(NAME ${name} COMMAND ${TEST_COMMAND})
  # Open MPI 4 removes its folder when that is empty, which fails a launch beside it (open-mpi/ompi#8510).
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/mpi/${name}/keep)
  list(APPEND environment OMPI_MCA_orte_top_session_dir=${PROJECT_BINARY_DIR}/mpi/${name} TESSERA_DEVICE=${device})
  if(NOT name MATCHES "${usual_start}")
    list(APPEND environment ${quick_start})
  endif()
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" LABELS "${device};${tier}" SKIP_RETURN_CODE 77
                                          TIMEOUT 300)
  # A full run takes minutes on a device or of random programs. Seven ranks that share two cores with that wait their turns.
  if(NOT device STREQUAL native OR TEST_RANKS GREATER 4 OR name STREQUAL command.random_programs)
    set_tests_properties(${name} PROPERTIES TIMEOUT 1200)
  endif()
  if(name MATCHES "^test_full_")
    set_tests_properties(${name} PROPERTIES TIMEOUT 1800)
  endif()
  # The long tests start first, so that none is left to run alone at the end.
  if(NOT TEST_RANKS)
    set_tests_properties(${name} PROPERTIES COST 100)
  endif()
endfunction()

add_library(tessera_testing INTERFACE)
target_link_libraries(tessera_testing INTERFACE tessera tessera_internal PkgConfig::CMOCKA PkgConfig::HWLOC
                                                Threads::Threads m ${CMAKE_DL_LIBS})
target_compile_definitions(tessera_testing INTERFACE TSR_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

file(GLOB support CONFIGURE_DEPENDS support/*.c)
if(support)
  add_library(tessera_test_support STATIC ${support})
  target_link_libraries(tessera_test_support PUBLIC tessera_testing)
  set(support tessera_test_support)
endif()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} unit/test_*.c ranks/test_*.c)
foreach(source IN LISTS suites)
  get_filename_component(name ${source} NAME_WE)
  if(TARGET ${name})
    string(APPEND name _unit)
  endif()
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${support} tessera_testing)
  if(source MATCHES "^unit/")
    tessera_add_test(${name} native COMMAND ${name})
    continue()
  endif()
  set(native_ranks 1 2 3 4 7)
  set(accelerator_ranks 1 2 3 4)
  if(name STREQUAL test_full_size)
    set(native_ranks 2)
    set(accelerator_ranks 2)
  elseif(name MATCHES "${device_blind}")
    set(accelerator_ranks 3)
  endif()
  foreach(ranks IN LISTS native_ranks)
    tessera_add_test(${name} native RANKS ${ranks} COMMAND $<TARGET_FILE:${name}>)
  endforeach()
  foreach(device IN LISTS accelerators)
    foreach(ranks IN LISTS accelerator_ranks)
      tessera_add_test(${name} ${device} RANKS ${ranks} COMMAND $<TARGET_FILE:${name}>)
    endforeach()
  endforeach()
endforeach()
# The others run only the widest vector loops that this machine has.
foreach(isa baseline avx2)
  foreach(name test_elementwise test_folds test_rearrange test_reproducible)
    tessera_add_test(${name}.${isa} native RANKS 2 COMMAND env TESSERA_ISA=${isa} $<TARGET_FILE:${name}>)
  endforeach()
  tessera_add_test(test_local_contraction.${isa} native RANKS 1 COMMAND env TESSERA_ISA=${isa}
                   $<TARGET_FILE:test_local_contraction>)
endforeach()
set_target_properties(test_no_float64 test_openmp_blas PROPERTIES ENABLE_EXPORTS ON) # they replace other libraries' calls
# This one counts calls inside the library, so it links its own copy of the layouts and the planner.
target_sources(test_planning_scale PRIVATE "$<FILTER:$<TARGET_OBJECTS:tessera_dist>,INCLUDE,/(layout|planner)/[^/]*$>")
target_link_options(test_planning_scale PRIVATE LINKER:--wrap=tsr_grid_box,--wrap=tsr_grid_replica,--wrap=tsr_table_box)
target_link_libraries(test_engine PRIVATE PkgConfig::OPENBLAS)
target_link_libraries(test_openmp_blas PRIVATE PkgConfig::OPENBLAS OpenMP::OpenMP_C)

# For the tests that Python drives, which share command/support.py. The PATH's Python may lack NumPy, h5py or netCDF4.
set(python)
foreach(modules "numpy, h5py, netCDF4" "numpy, h5py" numpy)
  foreach(candidate python3 /usr/bin/python3)
    if(NOT python)
      execute_process(COMMAND ${candidate} -c "import ${modules}" RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
      if(failed EQUAL 0)
        set(python ${candidate} -B)
      endif()
    endif()
  endforeach()
endforeach()
if(NOT python)
  set(python sh -c "echo 'skipped: there is no Python with NumPy' && exit 77")
endif()

string(REGEX MATCH "hdf5: on" hdf5 "${summary}")
string(REGEX MATCH "netcdf: on" netcdf "${summary}")
string(REGEX MATCH "fftw: on" fftw "${summary}")
string(REGEX MATCH "scalapack: on" scalapack "${summary}")
list(APPEND environment TESSERA_TEST_FFTW=${fftw} TESSERA_TEST_SCALAPACK=${scalapack})
list(APPEND environment TESSERA_TEST_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} TESSERA_TEST_MPIEXEC=${MPIEXEC_EXECUTABLE}
     TESSERA_TEST_HDF5=${hdf5} TESSERA_TEST_NETCDF=${netcdf} PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/command)

# How those tests build programs of their own.
set(fortran "")
if(TARGET tessera_fortran)
  set(fortran ${MPI_Fortran_COMPILER})
endif()
list(APPEND environment TESSERA_TEST_MPICC=${MPI_C_COMPILER} TESSERA_TEST_MPIFORT=${fortran}
     "TESSERA_TEST_CFLAGS=${CMAKE_C_FLAGS}")

add_subdirectory(api)
add_subdirectory(command)
add_subdirectory(embed)
add_subdirectory(fortran)
add_subdirectory(hosts)
add_subdirectory(package)
add_subdirectory(python)
add_subdirectory(sites)
add_subdirectory(slurm)
add_subdirectory(fuzz)
add_subdirectory(bench)
