{
  global: _Unwind_RaiseException;
  local: *;
};
