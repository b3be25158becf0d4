#include "profile/format/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <new>

namespace unspool::profile {
namespace {

// The largest window, in a gzip wrapper.
constexpr int kGzipFormat = 16 + MAX_WBITS;
constexpr size_t kMaxSize = 1 << 30;

// Calls step until the stream ends or fails, and returns its last result.
template <typename Step>
int Pump(z_stream& stream, std::string_view input, std::string& output,
         Step step) {
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = input.size();
  int result = Z_OK;
  while (result == Z_OK && output.size() <= kMaxSize) {
    char piece[1 << 16];
    stream.next_out = reinterpret_cast<Bytef*>(piece);
    stream.avail_out = sizeof piece;
    result = step();
    output.append(piece, sizeof piece - stream.avail_out);
  }
  return result;
}

}  // namespace

std::string Gzip(std::string_view bytes) {
  z_stream stream = {};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipFormat, 8,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  std::string output;
  Pump(stream, bytes, output, [&] { return deflate(&stream, Z_FINISH); });
  deflateEnd(&stream);
  return output;
}

absl::StatusOr<std::string> Gunzip(std::string_view bytes) {
  z_stream stream = {};
  if (inflateInit2(&stream, kGzipFormat) != Z_OK) throw std::bad_alloc();
  std::string output;
  const int result = Pump(stream, bytes, output, [&] {
    const int step = inflate(&stream, Z_NO_FLUSH);
    // A gzip file is a series of members.
    return step == Z_STREAM_END && stream.avail_in != 0 ? inflateReset(&stream)
                                                        : step;
  });
  inflateEnd(&stream);
  if (output.size() > kMaxSize)
    return absl::OutOfRangeError("it unpacks to more than 1 GiB");
  if (result != Z_STREAM_END)
    return absl::DataLossError(result == Z_BUF_ERROR
                                   ? "it is cut short"
                                   : "its compressed data is damaged");
  return output;
}

}  // namespace unspool::profile
