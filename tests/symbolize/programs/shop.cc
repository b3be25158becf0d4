// Templates, lambdas, concepts and a large function that nothing calls.
#include <algorithm>
#include <concepts>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

// Clang 14 cannot compile libstdc++'s views.
#if !defined(__clang__) || __clang_major__ > 15
#include <ranges>
#define HAS_VIEWS
#endif

namespace shop {

template <typename T>
concept Priced = requires(const T& item) {
  item.Price();
};

struct Book {
  int Price() const { return static_cast<int>(title.size()); }
  std::string title;
};

struct Bundle {
  int Price() const { return std::accumulate(parts.begin(), parts.end(), 0); }
  std::vector<int> parts;
};

template <std::integral Sum, Priced Item>
[[gnu::noinline]] Sum Total(const std::vector<Item>& items) requires(
    sizeof(Sum) > 1) {
  Sum sum = 0;
  for (const Item& item : items) sum += item.Price();
  if (sum > 1000) throw std::range_error("too dear");
  return sum;
}

struct Till {
#ifdef __cpp_explicit_this_parameter
  [[gnu::noinline]] int Open(this const Till& self) { return self.cash; }
#else
  int Open() const { return cash; }
#endif
  int cash = 0;
};

int Discarded(std::vector<std::string> names) {
  std::stable_sort(names.begin(), names.end());
  std::map<std::string, std::vector<std::string>> by_first;
  for (const std::string& name : names)
    by_first[name.substr(0, 1)].push_back(name);
  return static_cast<int>(by_first.size());
}

}  // namespace shop

int main(int count, char** words) try {
  std::vector<shop::Book> books;
  std::map<int, std::variant<shop::Book, shop::Bundle>> shelf;
  for (int i = 0; i < count; ++i)
    shelf[i] = books.emplace_back(shop::Book{words[i]});
  std::sort(books.begin(), books.end(),
            [](const auto& a, const auto& b) { return a.Price() < b.Price(); });
  const auto till = std::make_shared<shop::Till>();
  const std::function<void(int)> take = [till](int price) {
    till->cash += price;
  };
  for (const auto& entry : shelf)
    take(std::visit([](const auto& item) { return item.Price(); },
                    entry.second));
#ifdef HAS_VIEWS
  for (const int price :
       books | std::views::transform(&shop::Book::Price) |
           std::views::filter([](int each) { return each > 2; }))
    take(price);
#endif
  return std::printf("%ld\n", shop::Total<long>(books) + till->Open()) < 0;
} catch (const std::exception& error) {
  return std::puts(error.what());
}
