; LLVM 19 marks the row of the return as the start of an epilogue.
declare void @callback()
define void @query() "frame-pointer"="all" !dbg !4 {
  call void @callback(), !dbg !DILocation(line: 2, scope: !4)
  ret void, !dbg !DILocation(line: 3, scope: !4)
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "query.sql", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "query", file: !1, line: 1, type: !DISubroutineType(types: !{}), unit: !0, spFlags: DISPFlagDefinition)
