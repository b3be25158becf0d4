# unspool::command, and what it runs and preloads.
if(NOT TARGET unspool_symbolizer OR (cpu STREQUAL x86_64 AND NOT TARGET unspool_decoder))
  message(FATAL_ERROR "UNSPOOL_BUILD_COMMAND needs Zydis, libdwarf, zlib, zstd and liblzma.")
endif()
find_package(absl REQUIRED)
foreach(header CLI/App.hpp nlohmann/json.hpp protozero/pbf_writer.hpp)
  string(MAKE_C_IDENTIFIER UNSPOOL_${header} folder)
  find_path(${folder} ${header} REQUIRED)
  list(APPEND command_includes ${${folder}})
endforeach()
set(abseil absl::btree absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::hash absl::node_hash_map
  absl::statusor absl::str_format absl::time)

file(READ profile/format/flame_graph.html page)
file(READ profile/format/flame_graph.js script)
string(REGEX MATCH "[^\n]*@SCRIPT@[^\n]*\n" line "${page}")
string(REPLACE "${line}" "${script}" page "${page}")
file(CONFIGURE OUTPUT flame_graph_page.cc @ONLY
  CONTENT "namespace unspool::profile { extern const char kFlameGraphPage[] = R\"page(@page@)page\"; }")

set(folders remote/proc remote/core profile profile/format profile/collect profile/outside cli cli/record cli/report cli/stack cli/symbolize)
if(cpu STREQUAL x86_64)
  list(APPEND folders cli/inspect)
  set(decoder_objects $<TARGET_OBJECTS:unspool_decoder>)
  set(zydis ${UNSPOOL_ZYDIS})
endif()
unspool_part(subcommands FOLDERS ${folders} EXCEPT "main.cc$" HOSTED INCLUDES ${command_includes} ${symbolizer_includes})
target_link_libraries(unspool_subcommands PRIVATE ${abseil})

add_executable(unspool_command cli/main.cc ${PROJECT_BINARY_DIR}/flame_graph_page.cc ${decoder_objects})
add_executable(unspool::command ALIAS unspool_command)
set_target_properties(unspool_command PROPERTIES OUTPUT_NAME unspool RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/bin>)
unspool_parse_link(USES unspool_subcommands unspool_symbolizer unspool_spaces unspool_sampler unspool_perf ${common})
add_dependencies(unspool_command ${arg_USES})
target_link_libraries(unspool_command PRIVATE ${archives} unspool::unspool ${abseil} ${symbolizer_libraries} ${zydis} ${CMAKE_DL_LIBS})

set(private_folder $<1:${PROJECT_BINARY_DIR}/lib/unspool>)
add_executable(unspool_signal_witness cli/signal_witness_main.cc)
set_target_properties(unspool_signal_witness PROPERTIES OUTPUT_NAME signal-witness RUNTIME_OUTPUT_DIRECTORY ${private_folder})

# interpose/preload/BUILD says why it is linked so.
foreach(soname libc.so.6 libdl.so.2)
  add_custom_command(OUTPUT ${soname} VERBATIM
    COMMAND ${compiler} -shared -nostdlib -Wl,-soname,${soname} ${root}/bazel/empty.c -o ${soname})
  list(APPEND stubs ${PROJECT_BINARY_DIR}/${soname})
endforeach()
unspool_part(guest FOLDERS interpose/preload EXCEPT libc_functions INCLUDES ${UNSPOOL_ZYDIS_INCLUDE})
unspool_part(guest_libc FOLDERS interpose/preload ONLY libc_functions APART OPTIONS -ffreestanding -fno-builtin)
unspool_parse_link(WHOLE unspool_guest unspool_guest_libc unspool_register_frame_hooks ${core} unspool_sampler)
add_library(unspool_preload MODULE bazel/empty.c ${stubs} ${decoder_objects})
add_dependencies(unspool_preload ${arg_WHOLE} ${arg_USES})
set_target_properties(unspool_preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${private_folder} LINKER_LANGUAGE C)
target_link_libraries(unspool_preload PRIVATE ${archives} -lgcc -Wl,--no-as-needed ${stubs})
target_link_options(unspool_preload PRIVATE -fuse-ld=bfd -nostdlib
  LINKER:-soname,libunspool_preload.so,-Bsymbolic,-init,UnspoolPreloadStart,-z,initfirst,-z,nodelete,-z,now
  LINKER:-T,${root}/interpose/preload/constructors.lds,--version-script=${root}/interpose/preload/exports.lds)
add_dependencies(unspool_command unspool_preload unspool_signal_witness)
