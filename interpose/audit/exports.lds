{
  global: la_*;
  local: *;
};
