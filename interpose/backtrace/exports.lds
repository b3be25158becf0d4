{
  global: backtrace; backtrace_symbols; backtrace_symbols_fd; unw_backtrace;
  local: *;
};
