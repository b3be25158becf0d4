// A glibc that has its bug 31943 fixed gives only one segment of a loader that
// has gaps. This program makes any glibc answer so.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <link.h>
#include <sys/auxv.h>

#include <iostream>
#include <span>

#include "tests/support/trace.h"

namespace {

decltype(&_dl_find_object) real_find_object = nullptr;
int cut_answers = 0;

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int _dl_find_object(void* address, dl_find_object* found) noexcept {
  if (real_find_object == nullptr)
    real_find_object = reinterpret_cast<decltype(real_find_object)>(
        dlsym(RTLD_NEXT, "_dl_find_object"));
  const int result = real_find_object(address, found);
  auto* const base = reinterpret_cast<char*>(getauxval(AT_BASE));
  if (result != 0 || found->dlfo_map_start != base) return result;
  const auto* const header = reinterpret_cast<Elf64_Ehdr*>(base);
  for (const Elf64_Phdr& segment :
       std::span(reinterpret_cast<Elf64_Phdr*>(base + header->e_phoff),
                 header->e_phnum)) {
    char* const start = base + segment.p_vaddr;
    if (segment.p_type != PT_LOAD || address < start ||
        address >= start + segment.p_memsz)
      continue;
    found->dlfo_map_start = start;
    found->dlfo_map_end = start + segment.p_memsz;
    cut_answers += start != base;
  }
  return 0;
}

namespace unspool::test {
namespace {

bool captures_at_exit = false;

// The loader calls it.
[[gnu::destructor]] void CaptureAtExit() {
  if (!captures_at_exit) return;
  FullTrace ours;
  ours.result = unspool_capture(ours.buffer.data(), kMaxFrames, 0,
                                UNSPOOL_NO_ANALYSIS | UNSPOOL_NO_GUESS);
  std::cerr << ours;
  _exit(ours.complete() && cut_answers != 0 ? 7 : 1);
}

TEST(LoaderWithGaps, IsWalkedThroughByItsCfi) {
  for (const bool prepares : {false, true}) {
    EXPECT_EXIT(
        std::exit((captures_at_exit = true) && prepares ? unspool_prepare()
                                                        : 0),
        testing::ExitedWithCode(7), "ld-linux");
  }
}

}  // namespace
}  // namespace unspool::test
