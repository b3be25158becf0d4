{
  global: unspool_*;
  local: *;
};
