// The frameless links, in places other than a start-up module.
#ifndef UNSPOOL_BENCH_MOVED_CHAIN_H_
#define UNSPOOL_BENCH_MOVED_CHAIN_H_

#include <span>
#include <string>
#include <vector>

#include "bench/call_chain.h"

namespace unspool::bench {

// Opens a build of the links, for good.
std::span<const Link> OpenLinks(const std::string& path);

// Copies the library of `links` to anonymous memory, and registers that as
// generated code.
std::vector<Link> CopyAsGeneratedCode(std::span<const Link> links);

}  // namespace unspool::bench

#endif  // UNSPOOL_BENCH_MOVED_CHAIN_H_
