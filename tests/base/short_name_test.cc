#include "base/text/short_name.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

namespace unspool {
namespace {

std::string Through(std::string_view (*shorten)(std::string_view,
                                                std::span<char>),
                    const std::string& text) {
  char storage[kShorteningRoom];
  return std::string(shorten(text, {storage, sizeof storage}));
}

using Pairs = std::vector<std::pair<std::string, std::string>>;

TEST(ShortName, DropsWhatAPersonWouldNotWrite) {
  for (const auto& [name, wanted] : Pairs{
           {"f[abi:cxx11](std::__cxx11::basic_string<char, "
            "std::char_traits<char>, std::allocator<char> > const&)",
            "f(std::string const&)"},
           {"f(std::__1::basic_string_view<char, std::__1::char_traits<char>>)",
            "f(std::string_view)"},
           {"f(std::map<int, long, std::less<int>, "
            "std::allocator<std::pair<int const, long> > >&)",
            "f(std::map<int, long>&)"},
           {"f(std::set<int, std::greater<int>, std::allocator<int> >)",
            "f(std::set<int, std::greater<int>>)"},
           {"f(std::unique_ptr<A, std::default_delete<A> >, std::unique_ptr<A, "
            "Closer>)",
            "f(std::unique_ptr<A>, std::unique_ptr<A, Closer>)"},
           {"operator<<(std::basic_ostream<char, std::char_traits<char> >&, A)",
            "operator<<(std::ostream&, A)"}})
    EXPECT_EQ(Through(ShortName, name), wanted);
}

TEST(ShortName, LeavesOtherNamesAlone) {
  for (const char* name :
       {"main", "", "(anonymous namespace)::A::operator<(A const&) const",
        "JS:*run /srv/app.js:1:2",
        "<alloc::vec::Vec<T> as core::ops::Drop>::drop",
        "mystd::vector<int, Pool>::at(int)", "a<(b"})
    EXPECT_EQ(Through(ShortName, name), name);
}

TEST(ShortName, KeepsTheFunctionsOwnNameHoweverLongTheRest) {
  std::string type = "int";
  std::string scope;
  for (int i = 0; i < 9; ++i) {
    type = std::string("Pair<").append(type).append(", ").append(type).append(
        " >");
    scope += "a_long_namespace::";
  }
  const std::string name =
      Through(ShortName, type + " " + scope + "Table<" + type + " >::Scan<" +
                             type + " >(" + type + ") const");
  EXPECT_LE(name.size(), kShortNameSize);
  EXPECT_THAT(name, testing::EndsWith("::Table<...>::Scan<...>(...) const"));
}

TEST(BareName, IsTheSameForEveryInstanceAndClone) {
  for (const char* name :
       {"int db::Scan<int>(int)", "long db::Scan<A<long> >(long) [clone .cold]",
        "int db::Scan<int>(int) (.isra.0)"})
    EXPECT_EQ(Through(BareName, name), "db::Scan<>()");
}

TEST(TidyPath, LeadsToTheSameFile) {
  for (const auto& [path, wanted] :
       Pairs{{"./csu/../csu/libc-start.c", "csu/libc-start.c"},
             {"/proc/self/cwd/./db/scan.cc", "db/scan.cc"},
             {"../../a//b/../c.h", "../../a/c.h"},
             {"/usr/bin/../include/x.h", "/usr/include/x.h"},
             {"https://example.com/a/../b.js", "https://example.com/a/../b.js"},
             {".", "."}})
    EXPECT_EQ(Through(TidyPath, path), wanted);
}

}  // namespace
}  // namespace unspool
