# For FetchContent and add_subdirectory. It gives the targets that find_package does, and
# builds only those that are used. Developers of unspool build with Bazel.
cmake_minimum_required(VERSION 3.18)
project(unspool C CXX ASM)
option(UNSPOOL_BUILD_COMMAND "Build the unspool command, in bin/" OFF)
include(cmake/rules.cmake)

unspool_part(base FOLDERS base/memory base/os base/sync base/text APART)
unspool_demangler(base)
unspool_part(walker FOLDERS elf cfi analysis jitreg jitreg/object jitreg/gdb unwind
  unwind/modules unwind/jit unwind/runtimes unwind/fallback crash/format crash/gather
  EXCEPT "/zydis_")
unspool_part(perf FOLDERS jitreg/perf APART)
unspool_part(core FOLDERS jitreg/registry unwind/self unwind/self/stacks unwind/api crash/context crash/handler)
set(common unspool_walker unspool_base)
set(core WHOLE unspool_core unspool_perf USES ${common})

find_path(UNSPOOL_ZYDIS_INCLUDE Zydis/Zydis.h)
find_library(UNSPOOL_ZYDIS Zydis)
if(cpu STREQUAL x86_64 AND UNSPOOL_ZYDIS_INCLUDE AND UNSPOOL_ZYDIS)
  unspool_part(decoder FOLDERS analysis ONLY "/zydis_" INCLUDES ${UNSPOOL_ZYDIS_INCLUDE})
  set(decoder WHOLE unspool_decoder LIBRARIES ${UNSPOOL_ZYDIS})
elseif(cpu STREQUAL x86_64)
  message(WARNING "unspool: Zydis 4 was not found, so code with no CFI is not analysed.")
endif()

unspool_shared(unspool ${decoder} ${core})
unspool_static(static ${core})
unspool_static(static_with_zydis ${decoder} ${core})

# These reach the core only through its public calls.
unspool_part(sampler FOLDERS profile/inside APART)
unspool_shared(profile WHOLE unspool_sampler USES ${common} BESIDE_CORE)
unspool_part(interposing FOLDERS interpose APART)
set(unwinder -Wl,--push-state,--no-as-needed,-l:libgcc_s.so.1,--pop-state)
foreach(name backtrace intel_jit libunwind register_frame threads unwind_backtrace)
  unspool_part(${name}_hooks FOLDERS interpose/${name})
  unspool_shared(${name} WHOLE unspool_${name}_hooks USES unspool_interposing ${common} BESIDE_CORE
    EXPORTS interpose/${name}/exports.lds)
endforeach()
target_link_libraries(unspool_register_frame PRIVATE ${unwinder})
target_link_libraries(unspool_unwind_backtrace PRIVATE ${unwinder})
unspool_part(throw_hook FOLDERS interpose/exceptions ONLY hook)
unspool_shared(exceptions WHOLE unspool_throw_hook BESIDE_CORE EXPORTS interpose/exceptions/exports.lds)
unspool_part(throw_wrapper FOLDERS interpose/exceptions ONLY wrapper)
unspool_static(exceptions_static WHOLE unspool_throw_wrapper)
set_target_properties(unspool::exceptions_static PROPERTIES
  INTERFACE_LINK_OPTIONS "LINKER:--wrap=_Unwind_RaiseException,-u,__wrap__Unwind_RaiseException")
# The program may call nothing in these, and they would then be dropped.
target_link_options(unspool_threads INTERFACE LINKER:--no-as-needed)
target_link_options(unspool_exceptions INTERFACE LINKER:--no-as-needed)

# AddressSpace has no type information to derive from.
unspool_part(spaces FOLDERS remote HOSTED OPTIONS -fno-rtti)
unspool_shared(remote ${decoder} WHOLE unspool_spaces USES ${common})

include(cmake/symbolizer.cmake)
if(UNSPOOL_BUILD_COMMAND)
  include(cmake/command.cmake)
endif()
