{
  global: pthread_create; thrd_create;
  local: *;
};
