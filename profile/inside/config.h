// What the collector tells each process that it profiles.
#ifndef UNSPOOL_PROFILE_INSIDE_CONFIG_H_
#define UNSPOOL_PROFILE_INSIDE_CONFIG_H_

#include <sys/un.h>

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <optional>
#include <span>

namespace unspool::profile {

// Changes whenever this, the ring or its records do. A sampler and a collector
// that differ refuse each other.
inline constexpr uint32_t kProtocolVersion = 1;

// How unspool record hands it to the programs that it runs.
inline constexpr char kConfigVariable[] = "_UNSPOOL_PROFILE";

// What unspool_profile_start runs, with the options of unspool record. It
// prints "0 CONFIG", or an errno value and a message.
// A statically linked sampler may meet a later command, which must still speak
// this version.
inline constexpr char kHelperSubcommand[] = "profile-helper-1";

enum Source : uint32_t { kPerfEvent, kCpuTimer, kWallTimer, kHeap };

struct Config {
  static constexpr size_t kMaxTextSize = 256;

  static std::optional<Config> Parse(const char* text) {
    Config config;
    uint32_t version = 0;
    int end = 0;
    if (std::sscanf(text, "%u %u %u %u %u %u %u %u %u %n", &version,
                    &config.source, &config.perf_type, &config.perf_config,
                    &config.counts_time, &config.touches_memory,
                    &config.period_ns, &config.max_overhead_ppm,
                    &config.kernel_cost_ns, &end) != 9 ||
        version != kProtocolVersion || config.period_ns == 0 ||
        config.max_overhead_ppm == 0 ||
        std::strlen(text + end) >= sizeof config.socket_path) {
      return std::nullopt;
    }
    std::memcpy(config.socket_path, text + end, std::strlen(text + end));
    return config;
  }

  const char* Print(std::span<char, kMaxTextSize> text) const {
    std::snprintf(text.data(), text.size(), "%u %u %u %u %u %u %u %u %u %s",
                  kProtocolVersion, source, perf_type, perf_config, counts_time,
                  touches_memory, period_ns, max_overhead_ppm, kernel_cost_ns,
                  socket_path);
    return text.data();
  }

  uint32_t source = kPerfEvent;
  uint32_t perf_type = 0;
  uint32_t perf_config = 0;
  // Whether weights are nanoseconds, and not counts.
  uint32_t counts_time = 1;
  // Whether samples carry what it takes to work out a data address.
  uint32_t touches_memory = 0;
  // The shortest time between a thread's samples.
  uint32_t period_ns = 0;
  uint32_t max_overhead_ppm = 0;
  // What a sample costs outside the handler.
  uint32_t kernel_cost_ns = 0;
  char socket_path[sizeof(sockaddr_un::sun_path)] = {};
};

// The one byte that a process sends on each connection to the collector.
enum Message : char {
  // With the descriptor of a new ring.
  kHello = 'h',
  // The reply is "0 SUMMARY", or an errno value and a message.
  kFinish = 'f',
  // It has loaded code, and waits until the connection is closed.
  kLoaded = 'l',
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_CONFIG_H_
