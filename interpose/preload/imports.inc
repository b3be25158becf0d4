// Every function of libc's and of Zydis's that the library calls for its own
// ends; see imports.h. IMPORT, in each CPU's imports.S, defines a hidden
// function of that name.

.macro TABLE name
  .section .data.unspool_imports, "aw"
  .p2align 3
  .globl \name
  .hidden \name
\name:
.endm

// An Import of imports.cc.
.macro ENTRY name
  .section .rodata
.Lname_\name:
  .asciz "\name"
  .section .data.unspool_imports, "aw"
.Laddress_\name:
  .quad UnspoolMissingImport, .Lname_\name
.endm

TABLE unspool_libc_imports
IMPORT __isoc99_sscanf
IMPORT __libc_current_sigrtmax
IMPORT __libc_current_sigrtmin
IMPORT __register_atfork
IMPORT clock_gettime
IMPORT dlerror
IMPORT dlopen
IMPORT getauxval
IMPORT getcontext
IMPORT gnu_get_libc_version
IMPORT makecontext
IMPORT pthread_getspecific
IMPORT pthread_key_create
IMPORT pthread_key_delete
IMPORT pthread_self
IMPORT pthread_setspecific
IMPORT sprintf
TABLE unspool_libc_imports_end

TABLE unspool_zydis_imports
#ifdef __x86_64__
IMPORT ZydisDecoderDecodeFull
IMPORT ZydisDecoderDecodeInstruction
IMPORT ZydisDecoderDecodeOperands
IMPORT ZydisDecoderInit
IMPORT ZydisFormatterFormatInstruction
IMPORT ZydisFormatterInit
IMPORT ZydisFormatterSetProperty
#endif
TABLE unspool_zydis_imports_end
