// Hidden stand-ins for the functions of libc's that do not work, or cannot be
// bound, before libc is initialised.
#include <string_view>

#include "interpose/preload/imports.h"

namespace unspool::preload {

[[gnu::visibility("default")]] extern char** libc_environment asm("environ");

namespace {

char** initial_environment = nullptr;

}  // namespace

void SetInitialEnvironment(char** environment) {
  initial_environment = environment;
}

const char* FindVariable(const char* name) asm("getenv");
const char* FindVariable(const char* name) {
  const std::string_view wanted = name;
  for (char** entry = libc_environment != nullptr ? libc_environment
                                                  : initial_environment;
       entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with(wanted) && (*entry)[wanted.size()] == '=')
      return *entry + wanted.size() + 1;
  }
  return nullptr;
}

// The loader preloads nothing of ours into a program that gains privileges.
[[gnu::alias("getenv")]] const char* FindTrustedVariable(const char* name) asm(
    "secure_getenv");

using ForkHandler = void (*)();
int RegisterAtFork(ForkHandler before, ForkHandler in_parent,
                   ForkHandler in_child,
                   void* library) asm("__register_atfork");
int AtFork(ForkHandler before, ForkHandler in_parent,
           ForkHandler in_child) asm("pthread_atfork");
int AtFork(ForkHandler before, ForkHandler in_parent, ForkHandler in_child) {
  return RegisterAtFork(before, in_parent, in_child, nullptr);
}

}  // namespace unspool::preload
