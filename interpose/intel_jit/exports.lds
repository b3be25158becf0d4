{
  global: Initialize; NotifyEvent;
  local: *;
};
