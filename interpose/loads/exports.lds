{
  global: __gmon_start__;
  local: *;
};
