// Code that other tools have linked, rewritten, moved or deleted.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <link.h>
#include <sys/mman.h>

#include <boost/context/fiber.hpp>
#include <cstring>
#include <filesystem>

#include "tests/faults/scene.h"
#include "tests/support/command.h"
#include "tests/support/isolation.h"
#include "tests/support/signals.h"
#include "tests/support/single_step.h"
#include "tests/unwind/fixtures/fixtures.h"

namespace unspool::test {
namespace {

using ::testing::HasSubstr;

// With rules alone, so that analysis cannot make up for CFI that was missed.
void ExpectExactThrough(Relay* relay) {
  const StepReport report =
      SingleStep([&] { CallThrough(relay, [] {}); },
                 {.capture_options = UNSPOOL_NO_ANALYSIS | UNSPOOL_NO_GUESS});
  EXPECT_GT(report.with_cfi.exact, 20);
  EXPECT_EQ(report.with_cfi.exact, report.with_cfi.steps()) << report;
  EXPECT_EQ(report.wrong(), 0) << report;
}

void ExpectExactInLibrary(const std::string& path) {
  const Library library(path);
  PrepareIfAsked();
  for (const char* shape : kFrameShapes)
    ExpectExactThrough(library.Get<Relay>(shape));
  EXPECT_TRUE(Scene(AbsolutePath(path)).TracesAreRight());
}

void ExpectProgramPasses(const std::string& path) {
  Dl_info core = {};
  dladdr(dlsym(RTLD_DEFAULT, "unspool_backtrace"), &core);
  const Outcome outcome = RunCommand(
      {path},
      {.variables = {
           "LD_LIBRARY_PATH=" +
           std::filesystem::path(core.dli_fname).parent_path().string()}});
  EXPECT_EQ(outcome.status, 0) << outcome.output << outcome.errors;
  EXPECT_THAT(outcome.output, HasSubstr("all exact"));
}

// Returns the path of the copy, which is called "file" in `command`.
std::string Rewritten(const std::string& original, const std::string& command) {
  const std::string folder = MakeFolder();
  Shell(folder, "cp '" + AbsolutePath(original) +
                    "' file && chmod u+w file && " + command);
  EXPECT_NE(ReadFile(folder + "/file"), ReadFile(original));
  return folder + "/file";
}

TEST_BOTH_WAYS(Binaries, LibrariesOfEachLinker) {
  for (const char* linker : {"bfd", "gold", "lld"})
    ExpectExactInLibrary(std::string("tests/faults/frames_") + linker + ".so");
}

TEST(Binaries, ProgramsOfEachLinker) {
  for (const char* linker : {"bfd", "gold", "lld"})
    ExpectProgramPasses(std::string("tests/faults/self_check_") + linker);
}

// Long enough that the headers no longer fit where they were.
const std::string kPatchelf = "patchelf --set-rpath /" +
                              std::string(5000, 'x') +
                              " file && patchelf --add-needed libm.so.6 file";

TEST_BOTH_WAYS(Binaries, ALibraryAfterPatchelf) {
  for (const char* linker : {"bfd", "lld"})
    ExpectExactInLibrary(Rewritten(
        std::string("tests/faults/frames_") + linker + ".so", kPatchelf));
}

TEST(Binaries, AProgramAfterPatchelf) {
  for (const char* program :
       {"tests/faults/self_check_bfd", "tests/faults/self_check_fixed"})
    ExpectProgramPasses(Rewritten(
        program, kPatchelf +
                     " && patchelf --set-interpreter "
                     "/lib64/../lib64/../lib64/ld-linux-x86-64.so.2 file"));
}

// It moves the code, the CFI and the program headers to new segments.
const std::string kBolt =
    "mv file old && $(command -v llvm-bolt-16 llvm-bolt | head -n 1) old -o "
    "file --reorder-blocks=reverse "
    "--split-functions --split-strategy=random2 --bolt-seed=1 --no-threads";

TEST_BOTH_WAYS(Binaries, ALibraryAfterBolt) {
  ExpectExactInLibrary(Rewritten("tests/faults/frames_bfd.so", kBolt));
}

TEST(Binaries, AProgramAfterBolt) {
  ExpectProgramPasses(Rewritten("tests/faults/self_check_bfd", kBolt));
  ExpectProgramPasses(
      Rewritten("tests/faults/self_check_fixed", kBolt + " --use-gnu-stack"));
}

TEST_BOTH_WAYS(Binaries, Rust) {
  const Library library("tests/faults/relay_rs.so");
  PrepareIfAsked();
  ExpectExactThrough(library.Get<Relay>("relay"));
}

// As programs do to get huge pages.
TEST_BOTH_WAYS(Binaries, TextIsRemappedToAnonymousMemory) {
  const Scene scene;
  PrepareIfAsked();
  int remapped = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t /*size*/, void* count) {
        for (const auto& segment :
             std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0 ||
              std::strstr(module->dlpi_name, "vdso") != nullptr)
            continue;
          const size_t offset = segment.p_vaddr % getpagesize();
          void* const text = reinterpret_cast<void*>(module->dlpi_addr +
                                                     segment.p_vaddr - offset);
          const size_t size = offset + segment.p_memsz;
          void* const copy = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          std::memcpy(copy, text, size);
          mprotect(copy, size, PROT_READ | PROT_EXEC);
          *static_cast<int*>(count) +=
              mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text) ==
              text;
        }
        return 0;
      },
      &remapped);
  ASSERT_GT(remapped, 5);
  ASSERT_THAT(ReadFile("/proc/self/maps"),
              testing::Not(testing::ContainsRegex("r-xp[^\n]*\\.so")));
  EXPECT_TRUE(scene.TracesAreRight());
  unspool_location location = {};
  location.size = sizeof location;
  char path[4096];
  ASSERT_EQ(
      unspool_locate(AddressOf(&MakeFolder), &location, path, sizeof path), 0);
  EXPECT_THAT(path, testing::EndsWith("_test"));
}

// Only the second has its CFI in the file alone, and must not take that of its
// successor.
TEST_BOTH_WAYS(Binaries, ALibraryIsDeletedOrReplacedAfterLoading) {
  for (const char* fixture : {"gcc_O2_nofp.so", "debug_frame_only.so"}) {
    for (const bool is_replaced : {false, true}) {
      const std::string path = MakeFolder() + "/library.so";
      std::filesystem::copy_file(FixturePath(fixture), path);
      const Scene scene(path);
      std::filesystem::remove(path);
      if (is_replaced)
        std::filesystem::copy_file(FixturePath("debug_frame_mostly.so"), path);
      PrepareIfAsked();
      EXPECT_TRUE(scene.TracesAreRight()) << fixture;
    }
  }
}

TEST_BOTH_WAYS(Binaries, BoostContextFibers) {
  const Library library(FixturePath("gcc_O2_nofp.so"));
  PrepareIfAsked();
  FullTrace callers;
  boost::context::fiber fiber([&](boost::context::fiber&& resumer) {
    CallThrough(library.Get<Relay>("Recursive"), [&] {
      const auto expect_right = [] {
        Comparison seen;
        seen.Capture();
        // libgcc does not know that the last frame is the root.
        seen.libgcc.result.end = UNSPOOL_END_ROOT;
        EXPECT_TRUE(seen.Agrees()) << seen;
        EXPECT_THAT(DescribeAddress(seen.actual.frames().back().pc),
                    HasSubstr("make_fcontext"));
      };
      expect_right();
      RunInHandler([&](ucontext_t& /*context*/) { expect_right(); });
      callers.result = LibgccCapture(callers.buffer.data(), kMaxFrames, 1, 0);
      resumer = std::move(resumer).resume();
    });
    return std::move(resumer);
  });
  fiber = std::move(fiber).resume();

  // A parked fiber is a pointer to its registers, which end in rbp and the pc.
  const uintptr_t* const saved =
      *reinterpret_cast<const uintptr_t* const*>(&fiber);
  const FullTrace parked =
      TraceOfRegisters({saved[7], AddressOf(saved + 8), saved[6], 1, 0, {}});
  EXPECT_TRUE(parked.complete() && EndsWith(parked.frames(), callers.frames()))
      << parked;
  EXPECT_GT(callers.result.count, 6);
  fiber = std::move(fiber).resume();
}

}  // namespace
}  // namespace unspool::test
