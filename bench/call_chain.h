// Thousands of generated functions that call each other in any order wanted.
#ifndef UNSPOOL_BENCH_CALL_CHAIN_H_
#define UNSPOOL_BENCH_CALL_CHAIN_H_

#include <span>

namespace unspool::bench {

struct Step;

// Stores its return address in `step`, then calls step[1].link with step + 1.
// The compiler's own answer is thus the truth that walkers are checked against.
using Link = void (*)(Step* step);

struct Step {
  Link link;
  void* return_address;
};

// The same source, built twice.
std::span<const Link> LinksWithFramePointers();
std::span<const Link> LinksWithoutFramePointers() asm(
    "LinksWithoutFramePointers");

}  // namespace unspool::bench

#endif  // UNSPOOL_BENCH_CALL_CHAIN_H_
