set(libraries PkgConfig::OPENBLAS)
