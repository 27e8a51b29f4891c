#include "core/ops/arithmetic/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/dropout/op.h"
#include "core/ops/elementwise/op.h"
#include "models/layers/layer.h"

enum { OUTPUT_MEAN, OUTPUT_CLASS_TOKEN, OUTPUT_PATCHES };
static const char *const output_names[] = {"mean", "class_token", "patches", NULL};

typedef struct {
    gm_object *patches, *body, *position_init;
    int output;
    double dropout;
} vision_transformer;

static const gm_field vision_transformer_fields[] = {
    {GM_SLOT(vision_transformer, patches, gm_kind_layer), .required = true,
     .doc = "Turns an image into a grid or a sequence of vectors."},
    {GM_SLOT(vision_transformer, body, gm_kind_layer), .required = true,
     .doc = "Maps the vectors of a sequence to new ones."},
    {GM_CHOICE(vision_transformer, output, output_names), .def.s = "mean",
     .doc = "The mean of the patches' vectors; that of a learned token that stands before them; or all of them."},
    {GM_REAL(vision_transformer, dropout), .range = "[0, 1)", .doc = "The share of the body's input that is dropped."},
    {GM_SLOT(vision_transformer, position_init, gm_kind_initializer), .def.s = "random_normal",
     .doc = "How the positions start. Both fans are the width."},
    {0},
};

/* x with the positions added, and the class token in front if there is one. */
static gm_val add_positions(const vision_transformer *v, gm_graph *g, gm_val x, gm_axis length, gm_axis width) {
    int64_t extra = v->output == OUTPUT_CLASS_TOKEN;
    length.size += extra;
    gm_type table = GM_TYPE(GM_F32, {"abspos_buckets", length.size}, width);
    gm_val added = gm_declare(g, "positions", table, gm_initial(v->position_init, (gm_fans){width.size, width.size}));
    if (extra) {
        /* The token joins the table, which is small, and the patches only move up by one place. */
        gm_val token = gm_declare(g, "class_token", GM_TYPE(GM_F32, width), GM_ZEROS);
        token = gm_reshape(g, token, GM_TYPE(GM_F32, {table.axes[0].name, 1}, width));
        added = gm_add(g, added, gm_slice(g, token, (gm_slice_attrs){0, 0, length.size}));
        x = gm_slice(g, x, (gm_slice_attrs){1, -1, length.size});
    }
    return gm_broadcast(g, x, GM_PLUS, gm_reshape(g, added, GM_TYPE(GM_F32, length, width)));
}

static gm_val vision_transformer_apply(const void *self, gm_graph *g, gm_val image) {
    const vision_transformer *v = self;
    gm_val x = gm_apply(g, "patches", v->patches, image);
    gm_type grid = gm_type_of(g, x);
    if (grid.rank < 3)
        return gm_graph_fail(g, GM_E_SHAPE, "`patches` gives %s, but should give a vector for each patch",
                             gm_show_type(&grid).text);
    gm_axis batch = grid.axes[0], length = {"length", gm_rows_per_example(&grid)}, width = gm_last_axis(g, x);
    x = add_positions(v, g, gm_reshape(g, x, GM_TYPE(GM_F32, batch, length, width)), length, width);
    x = gm_apply(g, "body", v->body, gm_dropout(g, x, v->dropout));

    grid.axes[grid.rank - 1] = width = gm_last_axis(g, x);
    if (v->output == OUTPUT_PATCHES) return gm_reshape(g, x, grid);
    x = v->output == OUTPUT_MEAN ? gm_affine(g, gm_sum_along(g, x, 1), 1 / (double)length.size, 0)
                                 : gm_slice(g, x, (gm_slice_attrs){1, 0, 1});
    return gm_reshape(g, x, GM_TYPE(GM_F32, batch, width));
}

const gm_component gm_vision_transformer = {.name = "vision_transformer",
                                            .doc = "Takes an image as a sequence of patches, with learned positions.",
                                            .kind = &gm_kind_layer,
                                            .size = sizeof(vision_transformer),
                                            .fields = vision_transformer_fields,
                                            .methods = &(const gm_layer_methods){vision_transformer_apply}};
