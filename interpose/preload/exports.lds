/* Only hooks and public calls are to be seen, not what the linker, GCC's
 * demangler and the standard library's templates bring. */
GLIBC_2.3.3 {
  local: Unspool*; _Z*; __bss_start; __start_*; __stop_*; _edata; _end;
};

/* See UNSPOOL_HOOK_VERSION. Other hooks have no version, and so match any. */
GLIBC_2.15 {};
GLIBC_2.34 {};
