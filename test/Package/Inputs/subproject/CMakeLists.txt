cmake_minimum_required(VERSION 3.25)
project(Subproject LANGUAGES CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(NormDialect GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(NormDialect)
else()
  add_subdirectory(${SOURCES} NormDialect)
endif()

add_executable(dialect-only ../dialect-only.cpp)
target_link_libraries(dialect-only PRIVATE NormDialect::Dialect)
