#include "bench/allocating_programs.h"

#include "tests/support/command.h"

namespace unspool::bench {

namespace {

constexpr char kPython[] = R"(import ast, inspect, json, argparse
for _ in range(32):
    tree = ast.parse(inspect.getsource(argparse))
    json.loads(json.dumps([ast.dump(node) for node in tree.body])))";

std::string SqlFor(int rows) {
  return "create table t(a, b); create index by_b on t(b);"
         "with recursive n(i) as (select 1 union all select i + 1 from n where "
         "i < " +
         std::to_string(rows) +
         ") insert into t select i, hex(i * 7919) from n;"
         "select count(distinct upper(b) || a % 100) from t";
}

constexpr char kJavaScript[] = R"(
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
function sortRows(n) {
  const rows = Array.from({length: n}, (_, i) => ({key: i * 7919 % 10007, name: "row" + i}));
  return rows.sort((a, b) => a.key - b.key).filter((row) => /w\d*7$/.test(row.name));
}
for (let i = 0; i < 80; ++i) fib(29) + JSON.parse(JSON.stringify(sortRows(20000))).length;)";

}  // namespace

Program Sqlite(int rows) {
  return {"sqlite3", {"sqlite3", ":memory:", SqlFor(rows)}};
}

std::vector<Program> AllocatingPrograms(const std::string& folder) {
  constexpr int kRows = 650'000;
  test::WriteFile(folder + "/a.cc",
                  "#include <regex>\n"
                  "bool Has(const char* text) {\n"
                  "  return std::regex_search(text, std::regex(\"a+b\"));\n"
                  "}\n");
  std::string compiler = test::Shell(".", "g++ -print-prog-name=cc1plus");
  compiler.pop_back();
  test::Shell(folder, "g++ -E a.cc -o a.ii");
  return {{"python3", {"/usr/bin/python3", "-c", kPython}},
          Sqlite(kRows),
          {"cc1plus",
           {compiler, "-quiet", "-fpreprocessed", "-O1", folder + "/a.ii", "-o",
            "/dev/null"}},
          {"python3-sqlite3",
           {"/usr/bin/python3", "-c",
            "import sqlite3, sys; "
            "sqlite3.connect(':memory:').executescript(sys.argv[1])",
            SqlFor(kRows)}},
          {"node", {"node", "-e", kJavaScript}}};
}

}  // namespace unspool::bench
