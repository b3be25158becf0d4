#include "base/text/library_code.h"

#include <algorithm>

#include "base/text/short_name.h"

namespace unspool {
namespace {

// Such as /usr/include/x86_64-linux-gnu/c++/12/bits/gthr.h, or
// include/c++/v1/vector.
bool IsStandardHeader(std::string_view path) {
  constexpr std::string_view kFolder = "/c++/";
  const size_t folder = path.rfind(kFolder);
  if (folder == std::string_view::npos || path.find("/include/") > folder)
    return false;
  path.remove_prefix(folder + kFolder.size());
  return path.starts_with("v1/") ||
         (!path.empty() && path[0] >= '0' && path[0] <= '9');
}

}  // namespace

bool IsRuntimeModule(std::string_view path) {
  static constexpr std::string_view kNames[] = {
      "ld-2.",        "ld-linux",      "libc++.so",   "libc++abi.so",
      "libc-2.",      "libc.so",       "libgcc_s.so", "libpthread",
      "libstdc++.so", "libunspool.so", "libunspool_", "libunwind.so"};
  return std::ranges::any_of(kNames, [&](std::string_view name) {
    return BaseName(path).starts_with(name);
  });
}

bool IsLibraryCode(const SourcePlace& place, std::string_view module_path) {
  // For runtimes that are linked statically.
  static constexpr std::string_view kPrefixes[] = {
      "std::",
      "__gnu_cxx::",
      "__cxxabiv1::",
      "__cxa_",
      "__gxx_",
      "_Unwind_",
      "__libc_",
      "__pthread_",
      "__assert_fail",
      "__clone",
      "execute_native_thread_routine",
      "__wrap__Unwind_"};
  static constexpr std::string_view kNames[] = {
      "_start", "start_thread", "clone",        "clone3",
      "raise",  "gsignal",      "pthread_kill", "abort"};
  const std::string_view name = WithoutReturnType(place.function);
  const bool has_library_name =
      std::ranges::any_of(
          kPrefixes,
          [&](std::string_view prefix) { return name.starts_with(prefix); }) ||
      std::ranges::count(kNames, name) != 0;
  // The user may specialise std::hash, or call a function clone.
  return IsRuntimeModule(module_path) || IsStandardHeader(place.file) ||
         (has_library_name &&
          (place.file.empty() || place.file.starts_with("/rustc/")));
}

const SourcePlace* UserPlaceOf(const FrameLine& frame) {
  for (const SourcePlace& place : frame.places) {
    if (place.line != 0 && !IsLibraryCode(place, frame.module_path))
      return &place;
  }
  return nullptr;
}

}  // namespace unspool
