/* Runs the cases in tests/ops. An argument is a pattern that picks some of them. */
#include <glob.h>
#include <stdio.h>

#include "tests/ops/cases.h"

static struct CMUnitTest tests[256];
static size_t test_count;

void add_op_test(const char *name, CMUnitTestFunction test) {
    tests[test_count++] = (struct CMUnitTest){.name = name, .test_func = test};
}

/* The sources are the list of ops, so a new op fails here until it has a case, and that case fails on CUDA until the
 * op has a kernel there. */
static void test_every_op_has_a_case(void **state) {
    (void)state;
    glob_t headers;
    assert_int_equal(glob("core/ops/*/op.h", 0, NULL, &headers), 0);
    int ops = 0;
    for (size_t i = 0; i < headers.gl_pathc; i++) {
        FILE *file = fopen(headers.gl_pathv[i], "re");
        assert_non_null(file);
        char line[256], name[64];
        while (fgets(line, sizeof line, file)) {
            if (sscanf(line, "GM_DECLARE_OP(%63[a-z0-9_])", name) != 1) continue;
            if (!op_was_checked(name)) fail_msg("no case runs the op '%s'", name);
            ops++;
        }
        fclose(file);
    }
    assert_true(ops >= (int)headers.gl_pathc);
    globfree(&headers);
}

int main(int argc, char **argv) {
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    add_op_test("test_every_op_has_a_case", test_every_op_has_a_case);
    return _cmocka_run_group_tests("ops", tests, test_count, NULL, NULL);
}
