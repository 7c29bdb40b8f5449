# Helpers that declare the project's libraries, tools and TableGen outputs.

# Every generated header is a dependency of this target.
add_custom_target(NormGeneratedHeaders)

# norm_tablegen(<source.td> <output> <mlir-tblgen flag>...)
function(norm_tablegen source output)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  set(includes ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/lib
               ${MLIR_INCLUDE_DIRS})
  list(TRANSFORM includes PREPEND -I)
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${MLIR_TABLEGEN_EXE} ${ARGN} ${includes} --write-if-changed
            ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${path} -d ${path}.d
    DEPENDS ${source}
    DEPFILE ${path}.d
    COMMENT "Generating ${output}")
  file(RELATIVE_PATH name ${PROJECT_BINARY_DIR} ${path})
  string(MAKE_C_IDENTIFIER norm_${name} name)
  add_custom_target(${name} DEPENDS ${path})
  add_dependencies(NormGeneratedHeaders ${name})
endfunction()

# Sets the warnings that all of the project's C++ is held to.
function(norm_set_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-unused-parameter)
endfunction()

# Gives <target> the project's and MLIR's headers and links it. `mlir` and
# `llvm` list the upstream archives that it uses. The shared libraries take
# their place where they exist, unless the binary being linked has a property:
#
#   NORM_STATIC_MLIR  MLIR's archives, and LLVM in the form that those ask for
#   NORM_STATIC_LLVM  with the former, LLVM's archives too; see NormStatic.cmake
#   NORM_HOSTED_MLIR  neither, since the program that loads the binary has them
function(_norm_configure_target target libraries mlir llvm)
  add_dependencies(${target} NormGeneratedHeaders)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  set(system ${PROJECT_BINARY_DIR}/include ${MLIR_INCLUDE_DIRS}
             ${LLVM_INCLUDE_DIRS})
  list(TRANSFORM system REPLACE "(.+)" "$<BUILD_INTERFACE:\\1>")
  target_include_directories(${target} SYSTEM
    PUBLIC ${system}
    PRIVATE ${PROJECT_BINARY_DIR}/lib)
  target_compile_features(${target} PUBLIC cxx_std_17)
  norm_set_warnings(${target})
  target_compile_options(${target} PRIVATE
    -fno-exceptions -ffunction-sections -fdata-sections
    $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti>)

  llvm_map_components_to_libnames(llvm ${llvm})
  if(TARGET MLIR AND TARGET LLVM)
    _norm_prefer_shared(mlir MLIR NORM_STATIC_MLIR)
    if(LLVM_LINK_LLVM_DYLIB)
      _norm_prefer_shared(llvm LLVM NORM_STATIC_LLVM)
    else()
      _norm_prefer_shared(llvm LLVM NORM_STATIC_MLIR)
    endif()
  endif()
  set(upstream ${mlir} ${llvm})
  list(TRANSFORM upstream REPLACE "(.+)"
    "$<$<NOT:$<BOOL:$<TARGET_PROPERTY:NORM_HOSTED_MLIR>>>:\\1>")
  target_link_libraries(${target} PUBLIC ${libraries} ${upstream}
    $<INSTALL_INTERFACE:NormDialect::UpstreamHeaders>)
endfunction()

# Makes the list <archives> stand for <shared> in binaries without <property>.
function(_norm_prefer_shared archives shared property)
  set(static $<BOOL:$<TARGET_PROPERTY:${property}>>)
  list(TRANSFORM ${archives} REPLACE "(.+)" "$<${static}:\\1>")
  set(${archives} ${${archives}} $<$<NOT:${static}>:${shared}> PARENT_SCOPE)
endfunction()

if(NORM_PRECOMPILE_HEADERS)
  include(NormPrecompile)
endif()

# norm_add_library(<name> <source>... [LINK <target>...] [MLIR <library>...]
#                  [LLVM <component>...])
function(norm_add_library name)
  cmake_parse_arguments(ARG "" "" "LINK;MLIR;LLVM" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  _norm_configure_target(${name} "${ARG_LINK}" "${ARG_MLIR}" "${ARG_LLVM}")
  if(NORM_PRECOMPILE_HEADERS)
    target_precompile_headers(${name} REUSE_FROM NormPrecompiled)
  endif()
endfunction()

# norm_add_executable: as norm_add_library.
function(norm_add_executable name)
  cmake_parse_arguments(ARG "" "" "LINK;MLIR;LLVM" ${ARGN})
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  _norm_configure_target(${name} "${ARG_LINK}" "${ARG_MLIR}" "${ARG_LLVM}")
endfunction()

# Makes <target> depend on the programs and libraries that a default build of
# <directory> makes.
function(norm_depend_on_directory target directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(other IN LISTS targets)
    get_target_property(excluded ${other} EXCLUDE_FROM_ALL)
    if(NOT excluded)
      add_dependencies(${target} ${other})
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    norm_depend_on_directory(${target} ${child})
  endforeach()
endfunction()
