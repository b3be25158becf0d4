#include <unspool/symbolize.hpp>
#include <unspool/unspool.hpp>

int main() { unspool::PrintStack(); }
