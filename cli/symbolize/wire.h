// Requests and replies in the crash helper's protocol, on streams.
#ifndef UNSPOOL_CLI_SYMBOLIZE_WIRE_H_
#define UNSPOOL_CLI_SYMBOLIZE_WIRE_H_

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "symbolize/symbolizer.h"

namespace unspool::cli {

struct Request {
  symbolize::ModuleSource source;
  std::vector<uint64_t> addresses;
};

std::string Encode(const Request& request);
std::string Encode(const symbolize::Answer& answer);

// Empty at the end of the stream, or if the message is cut short.
std::optional<Request> ReadRequest(std::FILE* stream);
std::optional<symbolize::Answer> ReadAnswer(std::FILE* stream,
                                            size_t address_count);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_SYMBOLIZE_WIRE_H_
