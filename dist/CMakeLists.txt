file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
tessera_add_layer(dist SOURCES ${sources} USES MPI::MPI_C PkgConfig::HWLOC OpenMP::OpenMP_C)
add_subdirectory(files)
