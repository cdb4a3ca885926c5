file(GLOB sources CONFIGURE_DEPENDS *.c)
tessera_add_layer(native SOURCES ${sources} USES OpenMP::OpenMP_C PkgConfig::OPENBLAS)
