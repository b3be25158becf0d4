// A query as a compiler with debug info would hand it to LLVM.
//
//   scan_table   query.sql:2   calls
//   filter_row   query.sql:3   into which is inlined
//   load_price   query.sql:6   reads *row, and at line 7 calls back.
#ifndef UNSPOOL_TESTS_JITREG_LLVM_QUERY_IR_H_
#define UNSPOOL_TESTS_JITREG_LLVM_QUERY_IR_H_

#include <cstdint>

namespace unspool::test {

using QueryFunction = int64_t(const int64_t* row, void (*callback)());

inline constexpr char kQueryIr[] = R"(
define i64 @filter_row(i64* %row, void ()* %callback) noinline nounwind !dbg !4 {
  %price = load volatile i64, i64* %row, !dbg !9
  call void %callback(), !dbg !10
  ret i64 %price, !dbg !8
}
define i64 @scan_table(i64* %row, void ()* %callback) nounwind !dbg !5 {
  %price = call i64 @filter_row(i64* %row, void ()* %callback), !dbg !7
  %total = add i64 %price, 1, !dbg !7
  ret i64 %total, !dbg !7
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "query.sql", directory: "/queries")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(name: "filter_row", file: !1, line: 3, type: !3, unit: !0, spFlags: DISPFlagDefinition)
!5 = distinct !DISubprogram(name: "scan_table", file: !1, line: 2, type: !3, unit: !0, spFlags: DISPFlagDefinition)
!6 = distinct !DISubprogram(name: "load_price", file: !1, line: 6, type: !3, unit: !0, spFlags: DISPFlagDefinition)
!7 = !DILocation(line: 2, column: 1, scope: !5)
!8 = !DILocation(line: 3, column: 7, scope: !4)
!9 = !DILocation(line: 6, column: 5, scope: !6, inlinedAt: !8)
!10 = !DILocation(line: 7, column: 5, scope: !6, inlinedAt: !8)
)";

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_JITREG_LLVM_QUERY_IR_H_
