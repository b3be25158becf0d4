// Programs that run code whose path does not lead to it for long. They find
// first.so, other.so, first and other in $FOLDER.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "tests/crash/scenarios/scenario.h"
#include "tests/profile/workloads/spin.h"
#include "tests/support/check.h"

namespace unspool::test {
namespace {

std::string InFolder(const char* name) {
  return std::getenv("FOLDER") + ("/" + std::string(name));
}

int CopyToMemfd(const char* name) {
  const int copy = memfd_create("copy", MFD_CLOEXEC);
  const int file = open(InFolder(name).c_str(), O_RDONLY);
  CheckCall(sendfile(copy, file, nullptr, 1 << 30) > 0, "sendfile");
  close(file);
  return copy;
}

void* Load(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW);
  CheckCall(library != nullptr, "dlopen");
  return library;
}

void RunAndClose(void* library) {
  reinterpret_cast<void (*)()>(dlsym(library, "run"))();
  dlclose(library);
}

void RunFromMemfds(bool keeps_descriptor) {
  for (const char* name : {"first.so", "other.so"}) {
    const int copy = CopyToMemfd(name);
    void* library = Load("/proc/self/fd/" + std::to_string(copy));
    if (!keeps_descriptor) close(copy);
    RunAndClose(library);
    if (keeps_descriptor) close(copy);
  }
}

SCENARIO(OpensMemfds) { RunFromMemfds(true); }
SCENARIO(OpensMemfdsAndClosesThem) { RunFromMemfds(false); }

SCENARIO(ExecsMemfd) {
  char name[] = "first";
  char* arguments[] = {name, nullptr};
  fexecve(CopyToMemfd(name), arguments, environ);
}

void ReplaceFirstLibrary() {
  CheckCall(
      rename(InFolder("other.so").c_str(), InFolder("first.so").c_str()) == 0,
      "rename");
}

SCENARIO(Reloads) {
  RunAndClose(Load(InFolder("first.so")));
  ReplaceFirstLibrary();
  RunAndClose(Load(InFolder("first.so")));
}

SCENARIO(ReplacesBeforeRunning) {
  void* library = Load(InFolder("first.so"));
  ReplaceFirstLibrary();
  RunAndClose(library);
}

// $FOLDER/root has other.so at the path of first.so.
SCENARIO(LoadsInChroot) {
  CheckCall(chroot(InFolder("root").c_str()) == 0, "chroot");
  RunAndClose(Load(InFolder("first.so")));
}

// Runs a loop at the same address in each image.
void RunGeneratedCode(const char* map_mode, const char* name) {
  // mov ecx, 100000; dec ecx; jnz back; ret
  constexpr unsigned char kLoop[] = {0xb9, 0xa0, 0x86, 0x01, 0x00,
                                     0xff, 0xc9, 0x75, 0xfc, 0xc3};
  void* code = mmap(reinterpret_cast<void*>(0x7000'0000), sizeof kLoop,
                    PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  CheckCall(code != MAP_FAILED, "mmap");
  std::memcpy(code, kLoop, sizeof kLoop);
  const std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  if (*map_mode != '\0') {
    std::FILE* map = std::fopen(path.c_str(), map_mode);
    std::fprintf(map, "%p %zx %s\n", code, sizeof kLoop, name);
    std::fclose(map);
  }
  for (const int64_t end = CpuMicroseconds() + 150000; CpuMicroseconds() < end;)
    reinterpret_cast<void (*)()>(code)();
}

SCENARIO(GeneratesAndExecs) {
  RunGeneratedCode("w", "in_first");
  execl("/proc/self/exe", "loaders", "GeneratesAgain", nullptr);
}

// $MODE is as for fopen, or empty to write no map.
SCENARIO(GeneratesAgain) {
  RunGeneratedCode(std::getenv("MODE"), "in_other");
  std::printf("/tmp/perf-%d.map", getpid());
}

}  // namespace
}  // namespace unspool::test
