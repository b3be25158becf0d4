// A library with a GDB JIT descriptor of its own.
#include <stdint.h>

struct {
  uint32_t version;
  uint32_t action;
  void* relevant_entry;
  void* first_entry;
} __jit_debug_descriptor = {1, 0, 0, 0};

__attribute__((visibility("default"))) void* Descriptor(void) {
  return &__jit_debug_descriptor;
}
