// Keeps pages of another address space, since each read of it is costly.
#ifndef UNSPOOL_REMOTE_PAGE_CACHE_H_
#define UNSPOOL_REMOTE_PAGE_CACHE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>

namespace unspool::remote {

class PageCache {
 public:
  static constexpr uint64_t kPageSize = 4096;
  using Page = std::array<uint8_t, kPageSize>;

  // Calls fetch(start, Page&), which returns whether it could, only for a page
  // that it has not been asked for since Clear. Null if that failed. The result
  // is valid until the next call.
  template <typename Fetch>
  const Page* Get(uint64_t start, Fetch fetch) {
    // 32 MiB.
    constexpr size_t kMaxPages = 8192;
    if (const auto known = pages_.find(start); known != pages_.end())
      return known->second.get();
    if (pages_.size() == kMaxPages) Clear();
    auto page = std::make_unique_for_overwrite<Page>();
    if (!fetch(start, *page)) page = nullptr;
    return pages_.emplace(start, std::move(page)).first->second.get();
  }

  void Clear() { pages_.clear(); }

 private:
  std::unordered_map<uint64_t, std::unique_ptr<Page>> pages_;
};

}  // namespace unspool::remote

#endif  // UNSPOOL_REMOTE_PAGE_CACHE_H_
