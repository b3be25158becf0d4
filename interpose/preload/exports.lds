/* Only hooks and public calls are to be seen, not what the linker, GCC's
 * demangler and the standard library's templates bring. */
{
  local: Unspool*; _Z*; __bss_start; __start_*; __stop_*; _edata; _end;
};
