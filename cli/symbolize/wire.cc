#include "cli/symbolize/wire.h"

#include "crash/format/helper_protocol.h"

namespace unspool::cli {
namespace {

using crash::PutNumber;
using crash::PutString;

// After a failure, all is 0 or empty.
class Reader {
 public:
  explicit Reader(std::FILE* stream) : stream_(stream) {}

  bool ok() const { return ok_; }

  uint64_t Number() {
    uint64_t number = 0;
    ok_ = ok_ && std::fread(&number, sizeof number, 1, stream_) == 1;
    return ok_ ? number : 0;
  }

  std::string String() {
    constexpr uint64_t kMaxSize = 1 << 30;
    const uint64_t size = Number();
    ok_ = ok_ && size <= kMaxSize;
    std::string text(ok_ ? size : 0, '\0');
    ok_ = ok_ && std::fread(text.data(), 1, size, stream_) == size;
    return text;
  }

 private:
  std::FILE* stream_;
  bool ok_ = true;
};

}  // namespace

std::string Encode(const Request& request) {
  const symbolize::ModuleSource& source = request.source;
  std::string bytes;
  TextWriter out(&bytes);
  for (const std::string* text :
       {&source.path, &source.build_id, &source.other_path, &source.image})
    PutString(out, *text);
  PutNumber(out, request.addresses.size());
  for (const uint64_t address : request.addresses) PutNumber(out, address);
  out.Flush();
  return bytes;
}

std::string Encode(const symbolize::Answer& answer) {
  std::string bytes;
  TextWriter out(&bytes);
  for (const symbolize::Places& places : answer.places) {
    PutNumber(out, places.size());
    for (const symbolize::Place& place : places) {
      PutString(out, place.function);
      PutString(out, place.file);
      for (const uint32_t number :
           {place.line, place.column, place.discriminator})
        PutNumber(out, number);
    }
  }
  PutString(out, answer.problem.message());
  out.Flush();
  return bytes;
}

std::optional<Request> ReadRequest(std::FILE* stream) {
  Reader in(stream);
  Request request = {{in.String(), in.String(), in.String(), in.String()}, {}};
  for (uint64_t count = in.Number(); count > 0 && in.ok(); --count)
    request.addresses.push_back(in.Number());
  return in.ok() ? std::optional(std::move(request)) : std::nullopt;
}

std::optional<symbolize::Answer> ReadAnswer(std::FILE* stream,
                                            size_t address_count) {
  Reader in(stream);
  const auto small = [&] { return static_cast<uint32_t>(in.Number()); };
  symbolize::Answer answer = {std::vector<symbolize::Places>(address_count)};
  for (symbolize::Places& places : answer.places) {
    for (uint64_t count = in.Number(); count > 0 && in.ok(); --count) {
      places.push_back({in.String(), in.String(), small(), small(), small()});
    }
  }
  answer.problem = symbolize::Status(in.String());
  return in.ok() ? std::optional(std::move(answer)) : std::nullopt;
}

}  // namespace unspool::cli
