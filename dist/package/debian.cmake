# `cpack` makes the Debian package tessera. A build with CUDA also makes tessera-cuda, which holds that backend alone,
# so that nodes without a GPU need no NVIDIA library.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME tessera)
set(CPACK_PACKAGE_CONTACT "Tessera developers" CACHE STRING "The maintainer that the Debian package names")
set(CPACK_PACKAGE_DESCRIPTION "The library, its headers and Fortran module, and the tessera command.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(CPACK_DEB_COMPONENT_INSTALL ON)

set(CPACK_COMPONENT_UNSPECIFIED_GROUP main)
set(CPACK_COMPONENT_TESSERA_OPENCL_GROUP main)
set(CPACK_COMPONENT_TESSERA_VQSORT_GROUP main)
set(CPACK_COMPONENT_TESSERA_SCALAPACK_GROUP main)
set(CPACK_DEBIAN_MAIN_PACKAGE_NAME tessera)
if(mpi_family STREQUAL "Open MPI")
  set(CPACK_DEBIAN_MAIN_PACKAGE_RECOMMENDS "libopenmpi-dev, openmpi-bin, gcc")
elseif(mpi_family STREQUAL "MPICH")
  set(CPACK_DEBIAN_MAIN_PACKAGE_RECOMMENDS "libmpich-dev, mpich, gcc")
endif()

set(CPACK_DEBIAN_TESSERA_CUDA_PACKAGE_NAME tessera-cuda)
set(CPACK_DEBIAN_TESSERA_CUDA_DESCRIPTION "The CUDA backend.")
set(CPACK_DEBIAN_TESSERA_CUDA_PACKAGE_DEPENDS "tessera (= ${PROJECT_VERSION})")

# The FFTW module holds code under the GPL, so it is a package of its own.
set(CPACK_DEBIAN_TESSERA_FFTW_PACKAGE_NAME tessera-fftw)
set(CPACK_DEBIAN_TESSERA_FFTW_DESCRIPTION "Fourier transforms on the CPU. It holds FFTW, which is under the GPL.")
set(CPACK_DEBIAN_TESSERA_FFTW_PACKAGE_DEPENDS "tessera (= ${PROJECT_VERSION})")
include(CPack)
