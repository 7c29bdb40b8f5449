# norm_write_c_names(<output>)
#
# Writes, as C strings, the names that the C library's common headers define:
# macros, types, enumerators, variables and functions.
function(norm_write_c_names output)
  set(headers
    assert complex ctype errno fenv float inttypes iso646 limits locale math
    setjmp signal stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib
    stdnoreturn string time uchar wchar wctype
    dirent dlfcn fcntl pthread sys/mman sys/stat sys/time sys/wait unistd)
  list(TRANSFORM headers REPLACE "(.+)" "#include <\\1.h>")
  list(JOIN headers "\n" text)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/Headers.c)
  file(CONFIGURE OUTPUT ${source} CONTENT "${text}\n")

  set(preprocess ${CMAKE_C_COMPILER} ${CMAKE_C_COMPILER_ARG1} -D_GNU_SOURCE -E
                 ${source})
  execute_process(COMMAND ${preprocess} -dM OUTPUT_VARIABLE macros
                  COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${preprocess} -P OUTPUT_VARIABLE code
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "#define [A-Za-z0-9_]+" macros "${macros}")

  # Strings hold no names, and those of members and locals are not global.
  string(REGEX REPLACE "\"[^\"]*\"" "" code "${code}")
  set(body "{[^{};]*;[^{}]*}")
  while(code MATCHES "${body}")
    string(REGEX REPLACE "${body}" ";" code "${code}")
  endwhile()

  string(REGEX MATCHALL "[A-Za-z0-9_]+" names "${macros} ${code}")
  list(FILTER names INCLUDE REGEX "^[A-Za-z]")
  list(REMOVE_ITEM names define)
  list(REMOVE_DUPLICATES names)
  list(SORT names)
  list(TRANSFORM names REPLACE "(.+)" "\"\\1\",\n")
  list(JOIN names "" text)
  file(CONFIGURE OUTPUT ${output} CONTENT "${text}")
endfunction()
