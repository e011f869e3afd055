#include <gtest/gtest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // Tests of the cache give their own folders. The others see every compiler's log and every default.
  setenv("CKW_CACHE_DIR", "off", 1);
  // Before any driver starts. A folder that the environment names is kept.
  setenv("POCL_CACHE_DIR", CKW_TEST_OUTPUT "/cache/pocl", 0);
  setenv("CKW_EMULATOR_CACHE", CKW_TEST_OUTPUT "/cache/emulator", 0);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
