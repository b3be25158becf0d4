# find_package(unspool) gives unspool::unspool, the shared core, and the targets below.
if(TARGET unspool::unspool)
  return()
endif()

function(_unspool_import name type file)
  get_filename_component(prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(unspool::${name} ${type} IMPORTED)
  set_target_properties(unspool::${name} PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/${file}"
    INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include"
    INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

# The copy that came with unspool, or else the system's.
function(_unspool_dependency name)
  file(GLOB copies "${CMAKE_CURRENT_LIST_DIR}/../../unspool/lib${name}.so.*")
  list(APPEND copies -l${name})
  list(GET copies 0 first)
  set(_unspool_${name} "${first}" PARENT_SCOPE)
endfunction()
_unspool_dependency(Zydis)
_unspool_dependency(dwarf)

_unspool_import(unspool SHARED libunspool.so.0)
_unspool_import(static STATIC libunspool.a -pthread)
_unspool_import(static_with_zydis STATIC libunspool_with_zydis.a -pthread "${_unspool_Zydis}")
_unspool_import(symbolize SHARED libunspool_symbolize.so.0 unspool::unspool)
_unspool_import(symbolize_static STATIC libunspool_symbolize.a "${_unspool_dwarf}" -lz -lzstd -llzma -lstdc++ -lm)
_unspool_import(profile SHARED libunspool_profile.so.0 unspool::unspool)
_unspool_import(backtrace SHARED libunspool_backtrace.so.0 unspool::unspool)
_unspool_import(libunwind SHARED libunspool_libunwind.so.0 unspool::unspool)
_unspool_import(unwind_backtrace SHARED libunspool_unwind_backtrace.so.0 unspool::unspool)
_unspool_import(remote SHARED libunspool_remote.so.0)
# The program may call nothing in it, and it would then be dropped.
_unspool_import(threads SHARED libunspool_threads.so.0 unspool::unspool)
set_target_properties(unspool::threads PROPERTIES INTERFACE_LINK_OPTIONS "LINKER:--no-as-needed")
_unspool_import(register_frame SHARED libunspool_register_frame.so.0 unspool::unspool)
_unspool_import(exceptions SHARED libunspool_exceptions.so.0 unspool::unspool)
set_target_properties(unspool::exceptions PROPERTIES INTERFACE_LINK_OPTIONS "LINKER:--no-as-needed")
_unspool_import(exceptions_static STATIC libunspool_exceptions.a)
set_target_properties(unspool::exceptions_static PROPERTIES
  INTERFACE_LINK_OPTIONS "LINKER:--wrap=_Unwind_RaiseException,-u,__wrap__Unwind_RaiseException")
