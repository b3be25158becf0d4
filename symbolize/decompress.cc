#include "symbolize/decompress.h"

#include <elf.h>
#include <endian.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <cstring>
#include <future>

namespace unspool::symbolize {
namespace {

// Not in older elf.h.
constexpr uint32_t kCompressZstd = 2;

Status Damaged() { return Status("its compressed data is damaged"); }

StatusOr<Bytes> Inflate(Budget& budget, std::span<const uint8_t> stream,
                        uint64_t size,
                        const std::function<void()>& meanwhile = {}) {
  // No deflate stream does better.
  constexpr uint64_t kBestRatio = 1032;
  if (size / kBestRatio > stream.size()) return Damaged();
  auto bytes = Bytes::Allocate(budget, size);
  if (!bytes.ok()) return bytes;
  const auto inflate = [&] {
    uLongf written = size;
    return uncompress(bytes->data(), &written, stream.data(), stream.size()) ==
               Z_OK &&
           written == size;
  };
  std::future<bool> is_whole = meanwhile
                                   ? std::async(inflate)
                                   : std::async(std::launch::deferred, inflate);
  if (meanwhile) meanwhile();
  if (!is_whole.get()) return Damaged();
  return bytes;
}

}  // namespace

StatusOr<Bytes> DecompressSection(Budget& budget,
                                  std::span<const uint8_t> stored,
                                  const std::function<void()>& meanwhile) {
  Elf64_Chdr header;
  if (stored.size() < sizeof header) return Damaged();
  std::memcpy(&header, stored.data(), sizeof header);
  const auto stream = stored.subspan(sizeof header);
  if (header.ch_type == ELFCOMPRESS_ZLIB)
    return Inflate(budget, stream, header.ch_size, meanwhile);
  if (header.ch_type != kCompressZstd) {
    return Status("it has the unknown compression " +
                  std::to_string(header.ch_type));
  }
  auto bytes = Bytes::Allocate(budget, header.ch_size);
  if (bytes.ok() && ZSTD_decompress(bytes->data(), bytes->size(), stream.data(),
                                    stream.size()) != bytes->size()) {
    return Damaged();
  }
  return bytes;
}

StatusOr<Bytes> DecompressGnuSection(Budget& budget,
                                     std::span<const uint8_t> stored) {
  constexpr char kMagic[] = {'Z', 'L', 'I', 'B'};
  uint64_t size = 0;
  if (stored.size() < sizeof kMagic + sizeof size ||
      std::memcmp(stored.data(), kMagic, sizeof kMagic) != 0) {
    return Damaged();
  }
  std::memcpy(&size, stored.data() + sizeof kMagic, sizeof size);
  return Inflate(budget, stored.subspan(sizeof kMagic + sizeof size),
                 be64toh(size));
}

StatusOr<Bytes> DecompressXz(Budget& budget, std::span<const uint8_t> stored) {
  // The size is not told ahead. The budget ends the loop.
  for (uint64_t size = 16 * stored.size() + 4096;; size *= 4) {
    auto bytes = Bytes::Allocate(budget, size);
    if (!bytes.ok()) return bytes;
    // Enough for xz -9.
    uint64_t decoder_limit = 80 << 20;
    size_t read = 0;
    size_t written = 0;
    const lzma_ret result = lzma_stream_buffer_decode(
        &decoder_limit, 0, nullptr, stored.data(), &read, stored.size(),
        bytes->data(), &written, size);
    if (result == LZMA_BUF_ERROR) continue;
    if (result != LZMA_OK) return Damaged();
    auto exact = Bytes::Allocate(budget, written);
    if (exact.ok()) std::memcpy(exact->data(), bytes->data(), written);
    return exact;
  }
}

}  // namespace unspool::symbolize
