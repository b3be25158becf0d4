// The library is linked with libgcc_s, so there is a next definition from the
// start, and exceptions bind to that unwinder.
#include "interpose/next_unwinder.h"

#include <dlfcn.h>

#include <atomic>
#include <string_view>

namespace unspool::interpose {
namespace {

constinit struct {
  std::string_view name;
  std::atomic<void*> address = nullptr;
} unwinder_functions[] = {{"__register_frame"},
                          {"__register_frame_info"},
                          {"__register_frame_info_bases"},
                          {"__register_frame_table"},
                          {"__register_frame_info_table"},
                          {"__register_frame_info_table_bases"},
                          {"__deregister_frame"},
                          {"__deregister_frame_info"},
                          {"__deregister_frame_info_bases"}};

[[gnu::constructor]] void FindUnwinderFunctions() {
  for (const auto& function : unwinder_functions)
    NextUnwinderFunction(function.name.data());
}

}  // namespace

void* NextUnwinderFunction(const char* name) {
  for (auto& function : unwinder_functions) {
    if (function.name != name) continue;
    if (function.address == nullptr) function.address = dlsym(RTLD_NEXT, name);
    return function.address;
  }
  return nullptr;
}

}  // namespace unspool::interpose
