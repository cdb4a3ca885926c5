file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
tessera_add_layer(core SOURCES ${sources})
target_compile_options(tessera_core PRIVATE ${recording_options})
