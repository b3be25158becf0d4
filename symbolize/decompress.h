// The compressions that ELF files use.
#ifndef UNSPOOL_SYMBOLIZE_DECOMPRESS_H_
#define UNSPOOL_SYMBOLIZE_DECOMPRESS_H_

#include <cstdint>
#include <functional>
#include <span>

#include "absl/status/statusor.h"
#include "symbolize/bytes.h"

namespace unspool::symbolize {

// A section with SHF_COMPRESSED: zlib or zstd.
absl::StatusOr<Bytes> DecompressSection(Budget& budget,
                                        std::span<const uint8_t> stored,
                                        const std::function<void()>& meanwhile);

// A section named .zdebug_*.
absl::StatusOr<Bytes> DecompressGnuSection(Budget& budget,
                                           std::span<const uint8_t> stored);

// .gnu_debugdata.
absl::StatusOr<Bytes> DecompressXz(Budget& budget,
                                   std::span<const uint8_t> stored);

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_DECOMPRESS_H_
