file(GLOB sources CONFIGURE_DEPENDS *.c ${PROJECT_SOURCE_DIR}/kernels/gpu/*.c)
tessera_add_layer(queue SOURCES ${sources})

# Build the current folder as the module tessera_KIND.so, where the library looks for it.
function(tessera_add_backend kind)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(tessera_${kind} MODULE ${sources})
  target_link_libraries(tessera_${kind} PRIVATE tessera tessera_internal Threads::Threads ${ARGN})
  target_link_options(tessera_${kind} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/dist/package/exports.map)
  set_target_properties(tessera_${kind} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY
                                                             ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tessera)
  set_property(GLOBAL APPEND PROPERTY TESSERA_BACKENDS tessera_${kind})
endfunction()
