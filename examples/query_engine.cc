// Compiles a query with LLVM ORC, and runs it on a row that is not there.
//
//   unspool run -- query_engine
#include <llvm/AsmParser/Parser.h>
#include <llvm/ExecutionEngine/JITEventListener.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/RTDyldObjectLinkingLayer.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>

namespace {

// query.sql:  1  SELECT sum(price)
//             2  FROM orders
//             3  WHERE price > 100
constexpr char kQuery[] = R"(
define i64 @filter_row(i64* %row) nounwind !dbg !4 {
  %field = getelementptr i64, i64* %row, i64 2, !dbg !6
  %price = load i64, i64* %field, !dbg !6
  %is_high = icmp sgt i64 %price, 100, !dbg !6
  %kept = select i1 %is_high, i64 %price, i64 0, !dbg !6
  ret i64 %kept, !dbg !6
}
define i64 @scan_orders(i64* %rows) nounwind !dbg !5 {
  %sum = call i64 @filter_row(i64* %rows), !dbg !7
  ret i64 %sum, !dbg !7
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "query.sql", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(name: "filter_row", file: !1, type: !3, unit: !0, spFlags: DISPFlagDefinition)
!5 = distinct !DISubprogram(name: "scan_orders", file: !1, type: !3, unit: !0, spFlags: DISPFlagDefinition)
!6 = !DILocation(line: 3, column: 7, scope: !4)
!7 = !DILocation(line: 2, column: 6, scope: !5)
)";

const llvm::ExitOnError kCheck;

}  // namespace

void Compile(llvm::orc::LLJIT& jit, const char* query) {
  auto context = std::make_unique<llvm::LLVMContext>();
  llvm::SMDiagnostic problem;
  auto module = llvm::parseAssemblyString(query, problem, *context);
  if (module == nullptr) llvm::report_fatal_error(problem.getMessage());
  kCheck(jit.addIRModule({std::move(module), std::move(context)}));
}

int64_t Execute(uint64_t entry, const int64_t* rows) {
  return reinterpret_cast<int64_t (*)(const int64_t*)>(entry)(rows);
}

int main() {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  const auto jit = kCheck(llvm::orc::LLJITBuilder().create());
  // As any engine does that wants to be debugged.
  llvm::cast<llvm::orc::RTDyldObjectLinkingLayer>(jit->getObjLinkingLayer())
      .registerJITEventListener(
          *llvm::JITEventListener::createGDBRegistrationListener());
  Compile(*jit, kQuery);
  return Execute(kCheck(jit->lookup("scan_orders")).getAddress(), nullptr) > 0;
}
