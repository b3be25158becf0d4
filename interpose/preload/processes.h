// Lets a new program inherit what it would without us. Signal-safe.
#ifndef UNSPOOL_INTERPOSE_PRELOAD_PROCESSES_H_
#define UNSPOOL_INTERPOSE_PRELOAD_PROCESSES_H_

#include "base/os/signals.h"

namespace unspool::preload {

// While it lives, the kernel has the program's own mask and ignored signals.
class Handover {
 public:
  enum class Kind : uint8_t { kSpawn, kExec };

  explicit Handover(Kind kind);
  ~Handover();
  Handover(const Handover&) = delete;
  Handover& operator=(const Handover&) = delete;

 private:
  SignalMask real_mask_ = 0;
  SignalMask ignored_ = 0;
  bool was_sampled_ = false;
  bool ends_heap_ = false;
};

}  // namespace unspool::preload

#endif  // UNSPOOL_INTERPOSE_PRELOAD_PROCESSES_H_
