# The NormDialect:: targets, and the rules that install them as a package.

set(public NormCAPI NormDialect NormInterfaces NormJIT NormPipelines NormPlugin
           NormRuntime NormToLinalg NormTransforms)
set(tools norm-compile norm-opt norm-run)

foreach(target IN LISTS public)
  string(REGEX REPLACE "^Norm" "" name ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  add_library(NormDialect::${name} ALIAS ${target})
endforeach()
foreach(tool IN LISTS tools)
  add_executable(NormDialect::${tool} ALIAS ${tool})
endforeach()

if(NOT NORM_INSTALL)
  return()
endif()

# An archive needs those that it links, which keep their internal names.
set(installed "")
set(pending ${public})
while(pending)
  list(POP_FRONT pending target)
  if(target MATCHES "^Norm[A-Za-z]+$" AND NOT target IN_LIST installed)
    list(APPEND installed ${target})
    get_target_property(links ${target} INTERFACE_LINK_LIBRARIES)
    if(links)
      list(APPEND pending ${links})
    endif()
  endif()
endwhile()

# These find a shared MLIR where it was at build time. The directory is always
# `lib`, because that is where norm-compile looks for the runtime.
set_target_properties(${tools} NormJIT PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${installed} ${tools} EXPORT NormDialectTargets
  RUNTIME DESTINATION bin
  LIBRARY DESTINATION lib
  ARCHIVE DESTINATION lib
  INCLUDES DESTINATION include)

install(DIRECTORY include/ runtime/include/ ${PROJECT_BINARY_DIR}/include/
  DESTINATION include
  FILES_MATCHING PATTERN *.h PATTERN *.h.inc PATTERN *.td
  PATTERN CMakeFiles EXCLUDE)
install(FILES LICENSE DESTINATION share/doc/NormDialect)

include(CMakePackageConfigHelpers)
set(directory lib/cmake/NormDialect)
set(config ${PROJECT_BINARY_DIR}/cmake/NormDialectConfig)
configure_package_config_file(cmake/NormDialectConfig.cmake.in ${config}.cmake
  INSTALL_DESTINATION ${directory})
write_basic_package_version_file(${config}Version.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES ${config}.cmake ${config}Version.cmake DESTINATION ${directory})
install(EXPORT NormDialectTargets NAMESPACE NormDialect::
  DESTINATION ${directory})
