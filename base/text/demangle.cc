#include "base/text/demangle.h"

#include <algorithm>

#include "base/text/text_writer.h"

// __gcclibcxx_demangle_callback of libsupc++, renamed. Unlike __cxa_demangle,
// it does not allocate.
extern "C" int UnspoolGccDemangle(const char* name,
                                  void (*sink)(const char*, size_t, void*),
                                  void* context);

namespace unspool {
namespace {

// GCC refuses longer ones itself, from version 9.
constexpr size_t kMaxMangledSize = 1024;

struct Output {
  BoundedText text;
  void* escape[5] = {};
};

// A short name can stand for an exponentially long one, and the demangler has
// no other way to be stopped.
__attribute__((noinline, no_sanitize("address"))) void Append(const char* piece,
                                                              size_t size,
                                                              void* context) {
  auto& output = *static_cast<Output*>(context);
  output.text.append({piece, size});
  if (output.text.is_cut()) __builtin_longjmp(output.escape, 1);
}

[[gnu::noinline]] bool Run(const char* name, Output& output) {
  if (__builtin_setjmp(output.escape) != 0) return false;
  return UnspoolGccDemangle(name, Append, &output) == 0;
}

}  // namespace

std::string_view Demangle(std::string_view name, std::span<char> out) {
  // Without the first test, a C function named "f" would become "float".
  if (!name.starts_with("_Z") || name.size() > kMaxMangledSize || out.empty())
    return name;
  char terminated[kMaxMangledSize + 1];
  *std::ranges::copy(name, terminated).out = '\0';
  Output output = {BoundedText(out)};
  return Run(terminated, output) ? output.text.view() : name;
}

}  // namespace unspool
