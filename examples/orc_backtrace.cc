// Compiles two functions with LLVM ORC, and prints a trace through them.
#include <llvm/AsmParser/Parser.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <unspool/jit.h>

#include <cstdio>
#include <unspool/llvm_orc.hpp>

namespace {

constexpr char kQuery[] = R"(
define void @filter_row(void ()* %callback) uwtable {
  call void %callback()
  ret void
}
define void @scan_table(void ()* %callback) uwtable {
  call void @filter_row(void ()* %callback)
  ret void
}
)";

void PrintStack() {
  void* pcs[32];
  const int count = unspool_backtrace(pcs, 32);
  for (int i = 0; i < count; ++i) {
    const uintptr_t call = reinterpret_cast<uintptr_t>(pcs[i]) - 1;
    char name[256];
    unspool_jit_location generated = {};
    generated.size = sizeof generated;
    unspool_location in_module = {};
    in_module.size = sizeof in_module;
    if (unspool_jit_locate(call, &generated, name, sizeof name, nullptr, 0) ==
        UNSPOOL_JIT_OK) {
      std::printf("#%d %s (generated)\n", i, name);
    } else if (unspool_locate(call, &in_module, name, sizeof name) == 0) {
      std::printf("#%d %s+%#zx\n", i, name, in_module.offset);
    }
  }
}

}  // namespace

int main() {
  const llvm::ExitOnError check;
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  const auto jit = check(llvm::orc::LLJITBuilder().create());
  unspool::AttachToOrc(jit->getObjLinkingLayer());

  auto context = std::make_unique<llvm::LLVMContext>();
  llvm::SMDiagnostic problem;
  auto module = llvm::parseAssemblyString(kQuery, problem, *context);
  if (module == nullptr) llvm::report_fatal_error(problem.getMessage());
  check(jit->addIRModule({std::move(module), std::move(context)}));
  const uint64_t address = check(jit->lookup("scan_table")).getAddress();
  reinterpret_cast<void (*)(void (*)())>(address)(PrintStack);
}
