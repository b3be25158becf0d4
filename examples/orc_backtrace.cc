// Compiles two functions with LLVM ORC, and prints a trace through them.
#include <llvm/AsmParser/Parser.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>

#include <unspool/llvm_orc.hpp>

#include "examples/print_stack.h"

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
#if LLVM_VERSION_MAJOR >= 15
  const uint64_t address = check(jit->lookup("scan_table")).getValue();
#else
  const uint64_t address = check(jit->lookup("scan_table")).getAddress();
#endif
  reinterpret_cast<void (*)(void (*)())>(address)(PrintStack);
}
