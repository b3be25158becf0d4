// Crashes in code that LLVM compiled, or that a JIT has registered.
#include <sys/mman.h>
#include <unspool/jit.h>

#include <cstdlib>

#include "tests/crash/scenarios/scenario.h"
#include "tests/jitreg/generated_code.h"
#include "tests/jitreg/llvm/orc_jit.h"
#include "tests/jitreg/llvm/query_ir.h"

namespace unspool::test {
namespace {

[[gnu::noinline]] void RunQuery(Linker linker, Audience audience) {
  InstallHandler();
  OrcJit jit(linker, audience);
  jit.Add("query", kQueryIr);
  auto* scan = reinterpret_cast<QueryFunction*>(jit.Lookup("scan_table"));
  scan(nullptr, nullptr);  // crash: RunQuery
}

SCENARIO(OrcAttached) { RunQuery(Linker::kRtdyld, Audience::kUnspool); }
SCENARIO(OrcAttachedJitLink) { RunQuery(Linker::kJitLink, Audience::kUnspool); }
SCENARIO(OrcForGdb) { RunQuery(Linker::kRtdyld, Audience::kGdb); }
SCENARIO(OrcForNobody) { RunQuery(Linker::kRtdyld, Audience::kNobody); }

// With $NAME, and with a line of $FILE or else a bytecode index.
SCENARIO(Registered) {
  InstallHandler();
  const CodeHeap heap(4096);
  const GeneratedLink link(heap.at(0), UNSPOOL_JIT_UNWIND_STEPS, 32);
  const unspool_jit_position position = {0, 17};
  unspool_jit_code code = link.Describe(std::getenv("NAME"));
  code.positions = &position;
  code.position_count = 1;
  code.file = std::getenv("FILE");
  unspool_jit_handle handle = 0;
  if (unspool_jit_register(&code, &handle) != UNSPOOL_JIT_OK) return;
  const ChainLink last = {[](const ChainLink*) { WriteToNull(); }};
  link.link().function(&last);
}

}  // namespace
}  // namespace unspool::test
