/* Stages that show the tests what a pipeline gives. */
#include <gimlet/plugin.h>
#include <stdio.h>

/* Appends the rank, the classes and 8 extents as 64-bit integers, then the values. */
static void write_column(gimlet_host *g, const char *name, int64_t index, FILE *file) {
    gimlet_shape shape = g->column_shape(g, name);
    int64_t header[10] = {shape.rank, g->column_classes(g, name)}, count = 1;
    for (int i = 0; i < shape.rank; i++) count *= header[2 + i] = shape.axes[i].size;
    fwrite(header, sizeof header, 1, file);
    fwrite(g->fetch(g, name, index), sizeof(float), (size_t)count, file);
}

static void tap_read(gimlet_host *g, int64_t pass, int64_t index) {
    (void)pass;
    FILE *file = fopen(g->string(g, "path"), "ab");
    if (!file) return;
    write_column(g, "input", index, file);
    if (g->integer(g, "target")) write_column(g, "target", index, file);
    if (g->integer(g, "ids")) write_column(g, "ids", index, file);
    fclose(file);
}

static int64_t blank_open(gimlet_host *g, int64_t examples) {
    g->add_column(g, "input", (gimlet_shape){1, {{"feature", 1}}}, 0);
    g->add_column(g, "target", (gimlet_shape){0}, 2);
    return examples;
}

static void blank_read(gimlet_host *g, int64_t pass, int64_t index) {
    (void)pass;
    g->fetch(g, "input", index);
    g->room(g, "input");
    g->room(g, "target");
}

static const gimlet_component tap = {
    .size = sizeof tap, .name = "tap", .kind = "stage", .doc = "Copies examples to a file.", .read = tap_read};
static const gimlet_component blank = {.size = sizeof blank,
                                       .name = "blank",
                                       .kind = "stage",
                                       .doc = "Reads any example, and gives one that a classifier takes.",
                                       .open = blank_open,
                                       .read = blank_read};

GIMLET_PLUGIN("tap", g) {
    GIMLET_DEFINE(g, &tap);
    GIMLET_FIELD(g, "path", "string", NULL, NULL, "The file.");
    GIMLET_FIELD(g, "target", "boolean", "true", NULL, "Whether there is a target.");
    GIMLET_FIELD(g, "ids", "boolean", "false", NULL, "Whether there is a column of ids.");
    GIMLET_DEFINE(g, &blank);
}
