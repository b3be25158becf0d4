// What went wrong, in a sentence. It is not absl::Status, because the
// symbolizer goes into programs that may have another abseil.
#ifndef UNSPOOL_SYMBOLIZE_STATUS_H_
#define UNSPOOL_SYMBOLIZE_STATUS_H_

#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include "base/os/file.h"

namespace unspool::symbolize {

class Status {
 public:
  Status() = default;
  // An empty `message` is no failure. `error` is an errno value, or 0.
  explicit Status(std::string message, int error = 0)
      : message_(std::move(message)), error_(error) {}

  static Status OfErrno(int error, const std::string& action) {
    return Status(action + ": " + std::strerror(error), error);
  }

  bool ok() const { return message_.empty(); }
  const std::string& message() const { return message_; }
  // Of descriptors or of memory. Such a failure passes.
  bool is_shortage() const { return IsShortage(error_); }

  // The same failure, with text around its message.
  Status Within(const std::string& before,
                const std::string& after = "") const {
    return Status(before + message_ + after, error_);
  }
  // Keeps the first failure.
  void Update(const Status& next) {
    if (ok()) *this = next;
  }

  bool operator==(const Status&) const = default;

 private:
  std::string message_;
  int error_ = 0;
};

// NOLINTBEGIN(google-explicit-constructor,bugprone-unchecked-optional-access)
template <typename T>
class StatusOr {
 public:
  StatusOr(T value) : value_(std::move(value)) {}
  StatusOr(Status failure) : status_(std::move(failure)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  // These require ok().
  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T&& operator*() && { return *std::move(value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  std::optional<T> value_;
  Status status_;
};
// NOLINTEND(google-explicit-constructor,bugprone-unchecked-optional-access)

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_STATUS_H_
