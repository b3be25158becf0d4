// Generated code whose address is used again.
#include <unistd.h>
#include <unspool/jit.h>
#include <unspool/perf.h>

#include <cstdio>
#include <cstdlib>
#include <string>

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
  const ChainLink last = {[](const ChainLink*) { Spin(microseconds); }};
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
