/* Gin's files and flags. */
#include "tests/fuzz/experiments.h"

/* As `gimlet show`, and with the case "syntax" as `gimlet show --unresolved --json`, which is much the faster. */
static void show(const fuzz_case *c) {
    gm_pool pool = {0};
    bool as_data = c == fuzz_cases;
    fuzz_experiment((gm_experiment_request){.files = {(const char *[]){"main.gin"}, 1},
                                            .overrides = fuzz_arguments(&pool),
                                            .unresolved = as_data,
                                            .gin_form = as_data});
    gm_pool_free(&pool);
}

const fuzz_case fuzz_cases[FUZZ_MOST_CASES] = {
    {"syntax", "main.gin other.gin arguments", show, NULL},
    {"resolved", "main.gin other.gin arguments", show, NULL},
    {0},
};
