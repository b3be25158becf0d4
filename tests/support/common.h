// What nearly every test includes. It is precompiled, and comes first in each.
#ifndef UNSPOOL_TESTS_SUPPORT_COMMON_H_
#define UNSPOOL_TESTS_SUPPORT_COMMON_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <functional>
#include <random>
#include <thread>

#endif  // UNSPOOL_TESTS_SUPPORT_COMMON_H_
