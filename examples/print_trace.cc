// Prints the current stack, with names and lines.
#include <unspool/symbolize.hpp>

int main() { unspool::PrintStack(stdout); }
