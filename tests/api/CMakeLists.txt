foreach(name headers examples)
  tessera_add_test(api.${name} native COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
endforeach()
