#!/usr/bin/env bash
# extract_demangler.sh OBJECT CC AR OBJCOPY [LLVM_ARCHIVE]: takes LLVM's demangler out of
# that archive, or else GCC's out of libsupc++.a, all of which would give programs a second
# C++ runtime. It is renamed and hidden, since a program may have the original too.
set -euo pipefail
object=$1 cc=$2 ar=$3 objcopy=$4

if (($# == 4)); then
  "$ar" p "$("$cc" -print-file-name=libsupc++.a)" cp-demangle.o >"$object"
  "$objcopy" --redefine-sym=__gcclibcxx_demangle_callback=UnspoolGccDemangle "$object"
  "$objcopy" --keep-global-symbol=UnspoolGccDemangle "$object"
  exit
fi

string_view=St17basic_string_viewIcSt11char_traitsIcEE
cpp=_ZN4llvm15itaniumDemangleE${string_view}b rust=_ZN4llvm12rustDemangleE$string_view
"$cc" -r -nostdlib -fuse-ld=bfd -Wl,--force-group-allocation,--require-defined="$cpp",--require-defined="$rust" "$5" -o "$object"
"$objcopy" --redefine-sym={"$cpp"=UnspoolLlvmDemangleCpp,"$rust"=UnspoolLlvmDemangleRust} \
  --redefine-sym={malloc=UnspoolLlvmMalloc,realloc=UnspoolLlvmRealloc,free=UnspoolLlvmFree,memcpy=UnspoolLlvmCopy} "$object"
"$objcopy" --keep-global-symbol=UnspoolLlvmDemangle{Cpp,Rust} "$object"
