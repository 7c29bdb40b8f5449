# Finds MLIR 22: the one that MLIR_DIR names, or else Debian's.

find_package(MLIR CONFIG HINTS /usr/lib/llvm-22)
if(NOT MLIR_FOUND)
  message(FATAL_ERROR
    "MLIR 22 was not found. Run `make` to install it from Debian's packages, "
    "or pass -DMLIR_DIR=<prefix>/lib/cmake/mlir.")
endif()
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR
    "NormDialect needs MLIR 22, but ${MLIR_DIR} holds ${LLVM_PACKAGE_VERSION}.")
endif()
message(STATUS "Using MLIR ${LLVM_PACKAGE_VERSION} from ${MLIR_DIR}")
