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
  string(MAKE_C_IDENTIFIER ${name} name)
  add_custom_target(${name} DEPENDS ${path})
  add_dependencies(NormGeneratedHeaders ${name})
endfunction()

# Sets the warnings that all of the project's C++ is held to.
function(norm_set_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-unused-parameter)
endfunction()

# Gives <target> the project's and MLIR's headers and links it. `mlir` and
# `llvm` list the upstream libraries and components that it uses. They are
# linked where there is no shared MLIR library, and into executables that have
# the NORM_STATIC_MLIR property.
function(_norm_configure_target target libraries mlir llvm)
  add_dependencies(${target} NormGeneratedHeaders)
  target_include_directories(${target}
    PUBLIC ${PROJECT_SOURCE_DIR}/include
    PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_include_directories(${target} SYSTEM
    PUBLIC ${PROJECT_BINARY_DIR}/include ${MLIR_INCLUDE_DIRS}
           ${LLVM_INCLUDE_DIRS}
    PRIVATE ${PROJECT_BINARY_DIR}/lib)
  norm_set_warnings(${target})
  target_compile_options(${target} PRIVATE
    -fno-exceptions -ffunction-sections -fdata-sections
    $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti>)

  llvm_map_components_to_libnames(llvm ${llvm})
  set(upstream ${mlir} ${llvm})
  if(TARGET MLIR AND TARGET LLVM)
    set(static $<BOOL:$<TARGET_PROPERTY:NORM_STATIC_MLIR>>)
    list(TRANSFORM upstream REPLACE "(.+)" "$<${static}:\\1>")
    list(APPEND upstream $<$<NOT:${static}>:MLIR> $<$<NOT:${static}>:LLVM>)
  endif()
  target_link_libraries(${target} PUBLIC ${libraries} ${upstream})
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
