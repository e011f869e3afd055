// Built in the place of cute_test.cpp, so that its absence is counted.

#include <gtest/gtest.h>

TEST(Cute, Layouts) { GTEST_SKIP() << "CKW_CUTLASS_INCLUDE is not set"; }
