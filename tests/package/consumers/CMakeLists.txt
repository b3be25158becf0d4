cmake_minimum_required(VERSION 3.13)
project(consumer C CXX)
set(CMAKE_CXX_STANDARD 17)
add_compile_options(-g -pedantic -Wall -Wextra -Werror)
find_package(unspool 0.1 REQUIRED)

add_executable(print print.cc)
target_link_libraries(print unspool::symbolize)

foreach(kind unspool static static_with_zydis)
  add_executable(trace_${kind} trace.c)
  target_link_libraries(trace_${kind} unspool::${kind})
endforeach()
