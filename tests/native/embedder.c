/* Usage: embedder [CALL ARGUMENT]...
 * Makes libgimlet's calls in the environment's locale. Prints a line for each: the call, its status, and then the error
 * or what was read, with tabs between them. Ends with status 3 if a call has changed anything about the process. */
#include <gimlet/gimlet.h>
#include <locale.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static gimlet *context;
static gimlet_config *config;
static gimlet_model *model;
static char decimal_point;
static struct {
    gimlet_train_options known;
    int64_t from_the_future;
} options = {.known = {.size = sizeof(gimlet_train_options)}};
static const char *overrides[16];
static size_t override_count;
static int64_t last_step;

static void check(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "%s\n", what);
    exit(3);
}

static void check_process(void) {
    check(*localeconv()->decimal_point == decimal_point, "the locale has changed");
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        bool is_sanitizers = number == SIGSEGV || number == SIGBUS || number == SIGFPE;
        if (!is_sanitizers && sigaction(number, NULL, &action) == 0)
            check(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN, strsignal(number));
    }
}

static void print_line(const char *call, int status, const char *text) {
    printf("%s\t%d\t", call, status);
    for (; *text; text++) putchar(*text == '\n' ? '|' : *text);
    putchar('\n');
}

static void hear(void *data, int is_warning, const char *text) {
    check_process();
    print_line(data, is_warning, text);
}

static int progress(void *data, int64_t step, double loss) {
    (void)data;
    check_process();
    check(loss > 0, "the loss is missing");
    check(gimlet_resolve(config) == GIMLET_FAILED, "a callback could use the context");
    return step == last_step;
}

static int infer_numbers(const char *text) {
    double numbers[16];
    size_t count = 0;
    for (char *end; *text && count < 16; text = end) numbers[count++] = (double)strtol(text, &end, 10) / 100;
    return gimlet_infer_numbers(model, numbers, count);
}

static int set_up(const char *call, const char *argument) {
    if (!strcmp(call, "listen"))
        gimlet_listen(context, hear, "heard");
    else if (!strcmp(call, "stop_at"))
        options.known.stop_at = strtol(argument, NULL, 10);
    else if (!strcmp(call, "allow_changes"))
        options.known.allow_changes = 1;
    else if (!strcmp(call, "size"))
        options.known.size += (size_t)strtol(argument, NULL, 10);
    else if (!strcmp(call, "from_the_future"))
        options.from_the_future = 1;
    else if (!strcmp(call, "last_step"))
        options.known.progress = progress, last_step = strtol(argument, NULL, 10);
    else if (!strcmp(call, "model_override"))
        overrides[override_count++] = argument;
    else
        check(false, "there is no such call");
    return GIMLET_OK;
}

static int start_again(bool with_context) {
    if (with_context) gimlet_free(context); /* Before its config and its model. */
    if (with_context) context = gimlet_new();
    gimlet_config_free(config);
    config = gimlet_config_new(context);
    return config ? GIMLET_OK : GIMLET_FAILED;
}

static int make_call(const char *call, const char *argument) {
    if (!strcmp(call, "new")) return start_again(!strcmp(argument, "context"));
    if (!strcmp(call, "train")) return options.known.output_dir = argument, gimlet_train(config, &options.known);
    if (!strcmp(call, "infer_numbers")) return infer_numbers(argument);
    if (!strcmp(argument, "NULL")) argument = NULL;
    if (!strcmp(call, "plugin")) return gimlet_load_plugin(context, argument);
    if (!strcmp(call, "load")) return gimlet_load(config, argument);
    if (!strcmp(call, "override")) return gimlet_override(config, argument);
    if (!strcmp(call, "resolve")) return gimlet_resolve(config);
    if (!strcmp(call, "evaluate")) return gimlet_evaluate(model);
    if (!strcmp(call, "infer_text")) return gimlet_infer_text(model, argument);
    if (strcmp(call, "open") != 0) return set_up(call, argument ? argument : "");
    gimlet_model_free(model);
    model = gimlet_model_open(context, argument, overrides);
    return model ? GIMLET_OK : GIMLET_FAILED;
}

static void print_numbers(const char *key) {
    double numbers[3] = {-1, -1, -1};
    int count = (int)gimlet_numbers(context, key, numbers, 2);
    char text[128];
    snprintf(text, sizeof text, "%.17g %.17g %.17g", numbers[0], numbers[1], numbers[2]);
    print_line("numbers", count, count < 0 ? gimlet_error(context) : text);
}

int main(int argc, char **argv) {
    check(setlocale(LC_ALL, ""), "there is no such locale");
    decimal_point = *localeconv()->decimal_point;
    start_again(true);
    for (int i = 1; i + 1 < argc; i += 2) {
        if (!strcmp(argv[i], "numbers")) {
            print_numbers(argv[i + 1]);
        } else if (!strcmp(argv[i], "text")) {
            const char *text = gimlet_text(context, argv[i + 1]);
            print_line(argv[i], !text, text ? text : gimlet_error(context));
        } else {
            int status = make_call(argv[i], argv[i + 1]);
            print_line(argv[i], status, status ? gimlet_error(context) : "");
        }
        check_process();
    }
    gimlet_free(context);
    gimlet_config_free(config);
    gimlet_model_free(model);
    return 0;
}
