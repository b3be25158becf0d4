// Lays a blueprint's frames out as their rules would have them, so that a walk
// gets far, and then applies its stray words.
#ifndef UNSPOOL_FUZZ_BINARY_CRAFTED_STACK_H_
#define UNSPOOL_FUZZ_BINARY_CRAFTED_STACK_H_

#include <ucontext.h>

#include "fuzz/binary/crafted_library.h"

namespace unspool::fuzz {

void CraftStack(const Blueprint& blueprint, const CraftedLibrary& library,
                std::span<uint8_t> stack, ucontext_t* context);

}  // namespace unspool::fuzz

#endif  // UNSPOOL_FUZZ_BINARY_CRAFTED_STACK_H_
