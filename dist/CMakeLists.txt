file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/files/(hdf5|netcdf)/[^/]*$") # files/ adds those of the libraries that it finds
list(FILTER sources EXCLUDE REGEX "/linalg/scalapack/[^/]*$") # it is a module
list(FILTER sources EXCLUDE REGEX "/python/extension/[^/]*$")
tessera_add_layer(dist SOURCES ${sources} USES MPI::MPI_C PkgConfig::HWLOC OpenMP::OpenMP_C)
add_subdirectory(files)
add_subdirectory(ops/linalg/scalapack)
