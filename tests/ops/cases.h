/* For the files of this folder, which put every op through the shared harness. Each op has small odd shapes for its
 * remainders, and large ones for threads. */
#pragma once

#include "tests/support/op_harness.h"
#include "tests/support/testing.h"

#define VECTOR(n) GM_TYPE(GM_F32, {"a", n})
#define MATRIX(m, n) GM_TYPE(GM_F32, {"a", m}, {"b", n})
#define SEQUENCES(batch, length, width) GM_TYPE(GM_F32, {"batch", batch}, {"length", length}, {"embed", width})
#define IDS(m, n) GM_TYPE(GM_I32, {"a", m}, {"b", n})
#define CHECK(function, ...) check_op_case(&(op_case){.name = #function, .trace = (function), __VA_ARGS__})
#define INPUTS(...) .count = (int)GM_COUNT(((gm_type[]){__VA_ARGS__})), .inputs = {__VA_ARGS__}

void add_op_test(const char *name, CMUnitTestFunction test);

/* Defines a test, which adds itself to the program. */
#define OP_TEST(name)                                                                                                  \
    static void name(void **state);                                                                                    \
    __attribute__((constructor)) static void add_##name(void) { add_op_test(#name, name); }                            \
    static void name(__attribute__((unused)) void **state)
