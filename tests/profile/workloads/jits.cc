// Generated code whose address is used again.
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unspool/jit.h>
#include <unspool/perf.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>

#include "base/os/clock.h"
#include "tests/crash/scenarios/scenario.h"
#include "tests/jitreg/generated_code.h"
#include "tests/jitreg/llvm/orc_jit.h"
#include "tests/jitreg/llvm/query_ir.h"
#include "tests/profile/workloads/spin.h"

namespace unspool::test {
namespace {

// Calls announce(link, name) for "old", which runs for 30 ms, and "new", for
// 10, ten times over.
template <typename Announce>
void ReuseAddress(Announce announce) {
  static int64_t microseconds = 0;
  const CodeHeap heap(4096);
  const GeneratedLink link(heap.at(0), UNSPOOL_JIT_UNWIND_STEPS, 32);
  const ChainLink last = {[](const ChainLink*) {
    std::free(Hidden(std::malloc(microseconds)));
    Spin(microseconds);
  }};
  for (int i = 0; i < 20; ++i) {
    announce(link, i % 2 == 0 ? "old" : "new");
    microseconds = i % 2 == 0 ? 30000 : 10000;
    link.link().function(&last);
  }
}

SCENARIO(Registered) {
  unspool_jit_handle handle = 0;
  ReuseAddress([&](const GeneratedLink& link, const char* name) {
    const unspool_jit_position position = {0, 17};
    unspool_jit_code code = link.Describe(name);
    code.positions = &position;
    code.position_count = 1;
    unspool_jit_unregister(handle);
    if (unspool_jit_register(&code, &handle) != UNSPOOL_JIT_OK) std::abort();
  });
}

[[gnu::noipa]] void InOld(const ChainLink* /*next*/) {
  Spin(240000);
  asm("");
}
[[gnu::noipa]] void InNew(const ChainLink* /*next*/) {
  Spin(120000);
  asm("");
}

// Long enough to be seen from outside. The callee tells which name is right.
SCENARIO(RegisteredForLonger) {
  const CodeHeap heap(4096);
  const GeneratedLink link(heap.at(0), UNSPOOL_JIT_UNWIND_STEPS, 32);
  unspool_jit_handle handle = 0;
  for (int i = 0; i < 4; ++i) {
    const unspool_jit_code code = link.Describe(i % 2 == 0 ? "old" : "new");
    unspool_jit_unregister(handle);
    if (unspool_jit_register(&code, &handle) != UNSPOOL_JIT_OK) std::abort();
    const ChainLink last = {i % 2 == 0 ? InOld : InNew};
    link.link().function(&last);
  }
}

SCENARIO(InPerfMap) {
  const std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  std::puts(path.c_str());
  std::FILE* map = std::fopen(path.c_str(), "w");
  ReuseAddress([&](const GeneratedLink& link, const char* name) {
    std::fprintf(map, "%p %zx %s\n", link.Describe().start,
                 link.Describe().code_size, name);
    std::fflush(map);
  });
  std::fclose(map);
}

// Writes $FOLDER/jit-PID.dump. The code is at line 3 of "old" and 7 of "new".
void WriteJitdump(bool flushes) {
  const std::string path =
      std::getenv("FOLDER") + ("/jit-" + std::to_string(getpid()) + ".dump");
  std::FILE* dump = std::fopen(path.c_str(), "w+");
  const auto put = [&](const auto&... parts) {
    (std::fwrite(&parts, sizeof parts, 1, dump), ...);
  };
  const auto id = static_cast<uint32_t>(getpid());
  put(0x4a695444U, 1U, 40U, uint32_t{EM_X86_64}, 0U, id, FastNanoseconds(),
      0UL);
  std::fflush(dump);
  if (mmap(nullptr, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump),
           0) == MAP_FAILED)
    std::abort();
  int round = 0;
  ReuseAddress([&](const GeneratedLink& link, const char* name) {
    // Without a flush, only one function is ever there.
    if (!flushes && round++ != 0) return;
    const void* const start = link.Describe().start;
    const char word[4] = {name[0], name[1], name[2]};
    const uint64_t size = GeneratedLink::kMaxSize;
    put(2U, 52U, FastNanoseconds(), start, 1UL, start, name[0] == 'o' ? 3U : 7U,
        0U, "q.x");
    put(0U, uint32_t{60 + size}, FastNanoseconds(), id, id, start, start, size,
        0UL, word);
    std::fwrite(start, size, 1, dump);
    if (flushes) std::fflush(dump);
  });
  std::fclose(dump);
}

SCENARIO(InJitdump) { WriteJitdump(true); }
SCENARIO(InBufferedJitdump) { WriteJitdump(false); }

// As Intel's jitprofiling.h lays it out.
struct IntelMethod {
  unsigned id;
  const char* name;
  const void* start;
  unsigned size;
  unsigned line_count;
  const unsigned* lines;
  unsigned class_id;
  const char* class_file;
  const char* file;
};

// Prints what is known of the code after each event.
SCENARIO(ToldToIntel) {
  void* const collector =
      dlopen(std::getenv("INTEL_JIT_PROFILER64"), RTLD_LAZY);
  std::printf("%u\n", reinterpret_cast<unsigned (*)()>(
                          dlsym(collector, "Initialize"))());
  const CodeHeap heap(4096);
  const auto tell = [&](unsigned event, IntelMethod method) {
    reinterpret_cast<unsigned (*)(unsigned, void*)>(
        dlsym(collector, "NotifyEvent"))(event, &method);
    for (const size_t offset : {3, 4, 100}) {
      char name[16] = "";
      char file[16] = "";
      unspool_jit_location at = {};
      at.size = sizeof at;
      unspool_jit_locate(reinterpret_cast<uintptr_t>(heap.at(offset)), &at,
                         name, 16, file, 16);
      std::printf("%s:%s:%u ", name, file, at.position);
    }
    std::puts("");
  };
  const unsigned lines[] = {0, 10, 4, 10, 16, 20};
  const auto* const wild = reinterpret_cast<const char*>(8);
  tell(13, {1, "first", heap.at(0), 16, 3, lines, 0, nullptr, "a.q"});
  tell(13, {1, "cold", heap.at(100), 8, 0, nullptr, 0, nullptr, nullptr});
  tell(15, {1, nullptr, heap.at(4), 8, 0, nullptr, 0, nullptr, nullptr});
  tell(15, {1, "better", heap.at(0), 16, 3, lines, 0, nullptr, "b.q"});
  tell(13, {2, "over", heap.at(4), 4, 3,
            reinterpret_cast<const unsigned*>(wild), 0, wild, wild});
  tell(14, {1, wild, nullptr, 0, 0, nullptr, 0, nullptr, nullptr});
  // The second version has no class ID, so its file comes a word earlier.
  tell(21, {3, "second", heap.at(0), 16, 3, lines, 0, "c.q", "module"});
}

// Multiplies matrices through oneDNN's C interface.
SCENARIO(OneDnn) {
  using Multiply =
      int(char, char, int64_t, int64_t, int64_t, float, const float*, int64_t,
          const float*, int64_t, float, float*, int64_t);
  auto* const multiply = reinterpret_cast<Multiply*>(
      dlsym(dlopen("libdnnl.so.2", RTLD_LAZY), "dnnl_sgemm"));
  constexpr int kSize = 256;
  static float factor[kSize * kSize];
  static float product[kSize * kSize];
  // Not by the clock, which would count the sampler's time as work.
  for (int i = 0; i < 1000; ++i)
    multiply('N', 'N', kSize, kSize, kSize, 1, factor, kSize, factor, kSize, 0,
             product, kSize);
}

// $FOLDER gets the IR.
void RunWithIrLines(const int64_t* row) {
  const auto function = reinterpret_cast<int64_t (*)(const int64_t*, int64_t)>(
      CompileWithOwnLayers(kLoopIr, "sum_rows", std::getenv("FOLDER"),
                           IrStage::kAsWritten));
  function(row, row != nullptr ? 40'000'000 : 1);
}

SCENARIO(SpinsInIr) {
  const int64_t row = 3;
  RunWithIrLines(&row);
}
SCENARIO(CrashesInIr) { RunWithIrLines(nullptr); }

SCENARIO(Exported) {
  std::printf("%d\n", getpid());
  const CodeHeap heap(4096);
  const GeneratedLink link(heap.at(0), UNSPOOL_JIT_UNWIND_STEPS, 32);
  const unspool_jit_position position = {0, 17};
  unspool_jit_code code = link.Describe("scan");
  code.positions = &position;
  code.position_count = 1;
  code.file = "query.sql";
  unspool_jit_handle handle = 0;
  if (unspool_perf_export_start(UNSPOOL_PERF_JITDUMP | UNSPOOL_PERF_MAP, ".") !=
          UNSPOOL_PERF_OK ||
      unspool_jit_register(&code, &handle) != UNSPOOL_JIT_OK)
    std::abort();
  const ChainLink last = {InNew};
  link.link().function(&last);
}

SCENARIO(Orc) {
  OrcJit jit(Linker::kRtdyld, Audience::kUnspool);
  jit.Add("query", kQueryIr);
  const int64_t row = 1;
  reinterpret_cast<QueryFunction*>(jit.Lookup("scan_table"))(
      &row, [] { Spin(200000); });
}

}  // namespace
}  // namespace unspool::test
