// libunspool_register_frame: stands in front of libgcc's __register_frame and
// its relatives, and tells both unspool and libgcc. Not part of the core.
//
// These calls have no way to report an error. What unspool refuses is unwound
// as unregistered code is.
#include <unspool/jit.h>

#include <cerrno>

#include "interpose/next_unwinder.h"

namespace {

// libgcc's functions call each other through the symbols that are defined here.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_forwarding =
    false;

void Remove(const void* begin) { unspool_jit_unregister_frames(begin); }

// Whatever was registered at the same address has been overwritten.
void Add(const void* begin) {
  Remove(begin);
  unspool_jit_register_frames(begin, begin);
}

void AddTable(const void* begin) {
  Remove(begin);
  for (const auto* frames = static_cast<const void* const*>(begin);
       *frames != nullptr; ++frames) {
    unspool_jit_register_frames(begin, *frames);
  }
}

// Calls tell(begin), then the next definition of kHook.
template <auto kHook, typename... Rest>
auto Forward(const char* name, void (*tell)(const void*), const void* begin,
             Rest... rest) {
  using Result = decltype(kHook(begin, rest...));
  const int saved_errno = errno;
  const auto next = reinterpret_cast<decltype(kHook)>(
      unspool::interpose::NextUnwinderFunction(name));
  if (!is_forwarding && begin != nullptr) tell(begin);
  errno = saved_errno;

  struct Forwarding {
    bool was_forwarding = is_forwarding;
    ~Forwarding() { is_forwarding = was_forwarding; }
  } const forwarding;
  is_forwarding = true;
  // With no libgcc, nothing can throw.
  return next != nullptr ? next(begin, rest...) : Result();
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void __register_frame(const void* begin) {
  Forward<__register_frame>(__func__, Add, begin);
}

void __register_frame_info(const void* begin, void* object) {
  Forward<__register_frame_info>(__func__, Add, begin, object);
}

void __register_frame_info_bases(const void* begin, void* object, void* text,
                                 void* data) {
  // unspool takes both bases to be 0, as they are in the 64-bit ABIs.
  Forward<__register_frame_info_bases>(
      __func__, text == nullptr && data == nullptr ? Add : Remove, begin,
      object, text, data);
}

void __register_frame_table(const void* begin) {
  Forward<__register_frame_table>(__func__, AddTable, begin);
}

void __register_frame_info_table(const void* begin, void* object) {
  Forward<__register_frame_info_table>(__func__, AddTable, begin, object);
}

void __register_frame_info_table_bases(const void* begin, void* object,
                                       void* text, void* data) {
  Forward<__register_frame_info_table_bases>(
      __func__, text == nullptr && data == nullptr ? AddTable : Remove, begin,
      object, text, data);
}

void __deregister_frame(const void* begin) {
  Forward<__deregister_frame>(__func__, Remove, begin);
}

void* __deregister_frame_info(const void* begin) {
  return Forward<__deregister_frame_info>(__func__, Remove, begin);
}

void* __deregister_frame_info_bases(const void* begin) {
  return Forward<__deregister_frame_info_bases>(__func__, Remove, begin);
}

}  // extern "C"
#pragma GCC visibility pop
