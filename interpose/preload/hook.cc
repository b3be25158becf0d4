#include "interpose/preload/hook.h"

#include <dlfcn.h>
#include <elf.h>

#include <array>
#include <cerrno>
#include <span>
#include <string_view>

#include "base/cpu.h"

namespace unspool::preload {

// The linker puts these around the section.
[[gnu::visibility("hidden")]] extern NextFunction first_next_function[] asm(
    "__start_unspool_next_functions");
[[gnu::visibility("hidden")]] extern NextFunction end_of_next_functions[] asm(
    "__stop_unspool_next_functions");

// musl lacks it.
[[gnu::weak, gnu::visibility("default")]] void* FindVersion(
    void* scope, const char* name, const char* version) asm("dlvsym");

namespace {

long FailAsMissing() {
  errno = ENOSYS;
  return -1;
}

// Before glibc 2.36, dlsym gives a function's oldest version. These have
// changed since, and the hooks stand for the new ones.
void* LookUp(void* scope, const char* name) {
  static constexpr std::array<const char*, 2> kRevised[] = {
      {"lio_listio", "GLIBC_2.4"},
      {"lio_listio64", "GLIBC_2.4"},
      {"posix_spawn", "GLIBC_2.15"},
      {"posix_spawnp", "GLIBC_2.15"},
      {"timer_create", "GLIBC_2.3.3"}};
  void* found = dlsym(scope, name);
  if (found == nullptr || cpu::kElfMachine != EM_X86_64 ||
      FindVersion == nullptr)
    return found;
  for (const auto& [revised, version] : kRevised) {
    if (std::string_view(name) == revised &&
        found == FindVersion(scope, name, "GLIBC_2.2.5"))
      return FindVersion(scope, name, version);
  }
  return found;
}

// Before glibc 2.34, a plugin may bring one of these, out of RTLD_NEXT's sight.
void* LookUpInPartsOfLibc(const char* name) {
  const auto open =
      reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"));
  for (const char* part : {"libpthread.so.0", "librt.so.1", "libanl.so.1"}) {
    void* library = open(part, RTLD_LAZY | RTLD_NOLOAD);
    if (void* found = library != nullptr ? LookUp(library, name) : nullptr)
      return found;
  }
  return nullptr;
}

}  // namespace

void* NextFunction::Find() {
  void* found = address.load();
  if (found != nullptr) return found;
  found = LookUp(RTLD_NEXT, name);
  if (found == nullptr) found = LookUpInPartsOfLibc(name);
  address = found;
  return found != nullptr ? found : reinterpret_cast<void*>(FailAsMissing);
}

void FindNextFunctions() {
  for (NextFunction& function :
       std::span(+first_next_function, +end_of_next_functions))
    function.Find();
}

}  // namespace unspool::preload
