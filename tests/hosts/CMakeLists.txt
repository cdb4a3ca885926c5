# Jobs, and a sample of the suites, across three hosts.
add_library(slow_links MODULE slow_links.c)
target_compile_definitions(slow_links PRIVATE _GNU_SOURCE)
target_link_libraries(slow_links PRIVATE MPI::MPI_C)

set(sandbox ${CMAKE_CURRENT_SOURCE_DIR}/sandbox)
tessera_add_test(hosts.links native COMMAND ${sandbox} ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_hosts.py)
tessera_add_test(hosts.jobs native COMMAND ${sandbox} ${python} ${PROJECT_SOURCE_DIR}/tests/command/test_jobs.py)
# Four ranks put two on the first host.
foreach(suite halo redistribute distributed_contraction checkpoints sort dynamic)
  tessera_add_test(hosts.${suite} native COMMAND ${sandbox} ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4
                   $<TARGET_FILE:test_${suite}>)
endforeach()
