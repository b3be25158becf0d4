// The compressions that ELF files use.
#ifndef UNSPOOL_SYMBOLIZE_DECOMPRESS_H_
#define UNSPOOL_SYMBOLIZE_DECOMPRESS_H_

#include <cstdint>
#include <functional>
#include <span>

#include "symbolize/bytes.h"
#include "symbolize/status.h"

namespace unspool::symbolize {

// A section with SHF_COMPRESSED: zlib or zstd.
StatusOr<Bytes> DecompressSection(Budget& budget,
                                  std::span<const uint8_t> stored,
                                  const std::function<void()>& meanwhile);

// A section named .zdebug_*.
StatusOr<Bytes> DecompressGnuSection(Budget& budget,
                                     std::span<const uint8_t> stored);

// .gnu_debugdata.
StatusOr<Bytes> DecompressXz(Budget& budget, std::span<const uint8_t> stored);

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_DECOMPRESS_H_
