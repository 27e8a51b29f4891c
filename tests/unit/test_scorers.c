/* BLEU's worked numbers. Given "-", it scores corpora from standard input instead, for tests/e2e/test_scorers.py: each
 * is a line with the count of its pairs, and then their hypotheses and references by turns. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "models/metrics/ngrams.h"
#include "tests/support/testing.h"

enum { MOST_PAIRS = 2000 };

static gm_text texts[2 * MOST_PAIRS];

/* Of the first `count` pairs of texts. */
static double score(const gm_component *scorer, int64_t word_order, int64_t count) {
    static gm_text_pair pairs[MOST_PAIRS];
    for (int64_t i = 0; i < count; i++) pairs[i] = (gm_text_pair){&texts[2 * i], &texts[2 * i + 1]};
    gm_error err;
    double value;
    assert_ok(((const gm_text_scorer_methods *)scorer->methods)->score(&word_order, pairs, count, &value, &err), &err);
    return value;
}

static void check_bleu(double expected, const char *const *lines) {
    int count = 0;
    for (; lines[count]; count++) {
        gm_text_clear(&texts[count]);
        gm_text_add(&texts[count], "%s", lines[count]);
    }
    assert_true(fabs(score(&gm_bleu, 0, count / 2) - expected) < 1e-4);
}

static void test_worked_numbers(void **state) {
    (void)state;
    check_bleu(48.7668, (const char *[]){"the cat sat on the mat .", "the cat sat on a mat .", "a dog barks",
                                         "a dog barks loudly", NULL});
    check_bleu(35.3553, (const char *[]){"a b c d", "a b x d", NULL});
    check_bleu(0, (const char *[]){"a b c d", "w x y z", NULL});
    check_bleu(0, (const char *[]){"a b c", "a b c", NULL});
    check_bleu(100, (const char *[]){"It's<skipped> &quot;3.5&quot;, 2-a.", "It's \" 3.5 \" , 2 - a .", NULL});
}

static bool read_line(gm_text *line) {
    gm_text_clear(line);
    int c;
    while ((c = getchar()) != EOF && c != '\n') gm_text_append(line, &(char){(char)c}, 1);
    return c != EOF;
}

static int score_corpora(void) {
    while (read_line(texts)) {
        int64_t count = strtol(gm_text_get(texts), NULL, 10);
        if (count > MOST_PAIRS) return 1;
        for (int64_t i = 0; i < 2 * count; i++) read_line(&texts[i]);
        printf("%.9f %.9f %.9f\n", score(&gm_bleu, 0, count), score(&gm_chrf, 0, count), score(&gm_chrf, 2, count));
    }
    return 0;
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "-") == 0) return score_corpora();
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_worked_numbers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
