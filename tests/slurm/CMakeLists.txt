set(driver ${CMAKE_CURRENT_SOURCE_DIR}/sandbox ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_slurm.py)
tessera_add_test(slurm native COMMAND ${driver} Scripts)
tessera_add_test(test_full_slurm native COMMAND ${driver} TimeLimit)
