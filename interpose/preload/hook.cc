#include "interpose/preload/hook.h"

#include <dlfcn.h>

#include <cerrno>
#include <span>

namespace unspool::preload {

// The linker puts these around the section.
[[gnu::visibility("hidden")]] extern NextFunction first_next_function[] asm(
    "__start_unspool_next_functions");
[[gnu::visibility("hidden")]] extern NextFunction end_of_next_functions[] asm(
    "__stop_unspool_next_functions");

namespace {

long FailAsMissing() {
  errno = ENOSYS;
  return -1;
}

}  // namespace

void* NextFunction::Find() {
  void* found = address.load();
  if (found == nullptr) address = found = dlsym(RTLD_NEXT, name);
  return found != nullptr ? found : reinterpret_cast<void*>(FailAsMissing);
}

void FindNextFunctions() {
  for (NextFunction& function :
       std::span(+first_next_function, +end_of_next_functions))
    function.Find();
}

}  // namespace unspool::preload
