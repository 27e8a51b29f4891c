/* Usage: embed PLUGIN.so CONFIG FOLDER [NAME=VALUE...]
 * Trains a classifier of points in the plane, then evaluates it and asks it about one point. */
#include <gimlet/gimlet.h>
#include <stdio.h>

static void hear(void *data, int is_warning, const char *text) {
    (void)data;
    fprintf(stderr, "%s%s\n", is_warning ? "warning: " : "", text);
}

static int progress(void *data, int64_t step, double loss) {
    (void)data;
    if (step % 200 == 0) fprintf(stderr, "step %ld: loss %.4f\n", (long)step, loss);
    return 0;
}

static int print(gimlet *context, const char *key) {
    const char *text = gimlet_text(context, key);
    if (text) printf("%s = %s\n", key, text);
    return text ? GIMLET_OK : GIMLET_FAILED;
}

static int train(gimlet *context, const char *file, const char *folder, char **overrides) {
    gimlet_train_options options = {.size = sizeof options, .output_dir = folder, .progress = progress};
    gimlet_config *config = gimlet_config_new(context);
    int status = gimlet_load(config, file);
    for (; !status && *overrides; overrides++) status = gimlet_override(config, *overrides);
    if (!status) status = gimlet_resolve(config);
    if (!status) status = print(context, "train.steps");
    if (!status) status = gimlet_train(config, &options);
    if (!status) status = print(context, "status");
    gimlet_config_free(config);
    return status;
}

static int use(gimlet *context, const char *folder) {
    const double point[] = {0.0, 0.25};
    gimlet_model *model = gimlet_model_open(context, folder, NULL);
    int status = gimlet_evaluate(model);
    if (!status) status = print(context, "eval.accuracy");
    if (!status) status = gimlet_infer_numbers(model, point, 2);
    if (!status) status = print(context, "class");
    gimlet_model_free(model);
    return status;
}

int main(int argc, char **argv) {
    if (argc < 4) {
        fprintf(stderr, "usage: embed PLUGIN.so CONFIG FOLDER [NAME=VALUE...]\n");
        return 2;
    }
    gimlet *context = gimlet_new();
    gimlet_listen(context, hear, NULL);
    int status = gimlet_load_plugin(context, argv[1]);
    if (!status) status = train(context, argv[2], argv[3], argv + 4);
    if (!status) status = use(context, argv[3]);
    if (status) fprintf(stderr, "error: %s\n", gimlet_error(context));
    gimlet_free(context);
    return status;
}
