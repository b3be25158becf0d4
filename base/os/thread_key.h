// A pthread key that is made when it is first needed.
#ifndef UNSPOOL_BASE_OS_THREAD_KEY_H_
#define UNSPOOL_BASE_OS_THREAD_KEY_H_

#include <pthread.h>

#include <atomic>
#include <cstdint>

namespace unspool {

class ThreadKey {
 public:
  // Returns false if the process has used up its keys.
  bool Make(void (*destructor)(void*)) {
    uint32_t known = key_plus_one_.load();
    if (known != 0) return true;
    pthread_key_t key = 0;
    if (pthread_key_create(&key, destructor) != 0) return false;
    if (!key_plus_one_.compare_exchange_strong(known, key + 1))
      pthread_key_delete(key);
    return true;
  }

  // Signal-safe.
  void* Get() const {
    const uint32_t known = key_plus_one_.load();
    return known != 0 ? pthread_getspecific(known - 1) : nullptr;
  }

  // The key has been made. Returns 0 or an errno value.
  int Set(void* value) const {
    return pthread_setspecific(key_plus_one_.load() - 1, value);
  }

 private:
  // All access is sequentially consistent.
  std::atomic<uint32_t> key_plus_one_ = 0;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_THREAD_KEY_H_
