find_library(TESSERA_SCALAPACK NAMES scalapack-openmpi scalapack)
set(wanted ${TESSERA_SCALAPACK})
set(libraries ${TESSERA_SCALAPACK} PkgConfig::OPENBLAS)
