{
  global: _ULx86_64_*; _Ux86_64_*; unw_backtrace;
  local: *;
};
