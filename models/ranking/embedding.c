#include "models/ranking/embedding.h"

#include <inttypes.h>

#include "core/ops/bag/op.h"
#include "core/ops/move_columns/op.h"
#include "core/train/model.h"
#include "models/layers/layer.h"

typedef struct {
    int64_t width, split_above;
    gm_ints widths;
    int pooling;
    gm_object *init;
} embedding_tables;

enum { MEAN, SUM };
static const char *const pooling_names[] = {"mean", "sum", NULL};

const gm_kind gm_kind_embedding = {.name = "embedding", .doc = "Turns categorical features into vectors."};

static const gm_field embedding_fields[] = {
    {GM_INT(embedding_tables, width), .def.i = 8, .range = "[1, 65536]", .doc = "The width of every table."},
    {GM_INTS(embedding_tables, widths), .range = "[1, 65536]", .doc = "In place of that, one for each table."},
    {GM_CHOICE(embedding_tables, pooling, pooling_names), .def.s = "mean",
     .doc = "How the rows of a bag of ids become one vector."},
    {GM_INT(embedding_tables, split_above), .def.i = 50000, .range = "[0, inf)",
     .doc = "A table with more rows than this is split over the ranks; each rank has all of the others."},
    {GM_SLOT(embedding_tables, init, gm_kind_initializer), .def.s = "scaled_truncated_normal",
     .doc = "How the rows start. Both fans are the width."},
    {0},
};

const gm_component gm_embedding_tables = {
    .name = "embedding_tables",
    .doc = "A table for each categorical feature, in which a bag of ids looks up its rows.",
    .kind = &gm_kind_embedding,
    .size = sizeof(embedding_tables),
    .fields = embedding_fields};

static int64_t width_of(const embedding_tables *e, int64_t feature) {
    return e->widths.count ? e->widths.items[feature] : e->width;
}

int64_t gm_embedding_width(const gm_object *tables, int64_t feature) { return width_of(tables->self, feature); }

/* Tables of one width that are all large or all small. They are one parameter, and one lookup. */
typedef struct {
    int64_t width, rows;
    bool large;
    int number; /* Among the stacks that are alike, from 1. */
    gm_bag_attrs bags;
    gm_section sections[GM_MOST_STACKED];
    gm_column_block blocks[GM_MOST_STACKED]; /* From its vectors, to their places among those of all features. */
} stack;

typedef struct {
    stack **items; /* With room for one for each feature. */
    size_t count;
} stacks;

/* The last of this kind, or a new one if that has no room for the rows. NULL when memory runs out. */
static stack *stack_for(gm_graph *g, stacks *all, int64_t width, bool large, int64_t rows) {
    stack *last = NULL;
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i]->width == width && all->items[i]->large == large) last = all->items[i];
    if (last && last->bags.count < GM_MOST_STACKED && last->rows + rows <= INT32_MAX) return last;
    stack *added = gm_graph_alloc(g, 1, sizeof *added);
    if (!added) return NULL;
    all->items[all->count++] = added;
    *added = (stack){.width = width, .large = large, .number = last ? last->number + 1 : 1};
    return added;
}

/* Gives the width of all the vectors together. */
static int64_t sort_into_stacks(const embedding_tables *e, gm_graph *g, const gm_column *column, stacks *all) {
    int64_t slots = 0, columns = 0;
    for (int64_t i = 0; i < column->feature_count; i++) {
        gm_id_feature feature = column->features[i];
        int64_t width = width_of(e, i);
        stack *s = stack_for(g, all, width, feature.classes > e->split_above, feature.classes);
        gm_label *name = gm_graph_alloc(g, 1, sizeof *name);
        if (!s || !name) return 0;
        *name = gm_format("%" PRId64, i + 1);
        int at = s->bags.count++;
        s->bags.mean = e->pooling == MEAN;
        s->bags.tables[at] =
            (gm_bag_table){(int32_t)s->rows, (int32_t)feature.classes, (int32_t)slots, .slots = (int32_t)feature.slots};
        s->sections[at] = (gm_section){name->text, feature.classes};
        s->blocks[at] = (gm_column_block){(int32_t)(at * width), (int32_t)columns, (int32_t)width};
        s->rows += feature.classes;
        slots += feature.slots;
        columns += width;
    }
    return columns;
}

/* The names of the axes are all that tells a mesh to split the large ones. */
static gm_val look_up(const embedding_tables *e, gm_graph *g, const stack *s, gm_val ids) {
    gm_label name = gm_format("%s_%" PRId64, s->large ? "large" : "small", s->width);
    if (s->number > 1) name = gm_format("%s_%d", name.text, s->number);
    gm_type type = GM_TYPE(GM_F32, {s->large ? "table_rows" : "small_table_rows", s->rows},
                           {s->large ? "table_columns" : "small_table_columns", s->width});
    gm_init init = gm_initial(e->init, (gm_fans){s->width, s->width});
    gm_val rows = gm_declare_stack(g, name.text, type, init, s->sections, (size_t)s->bags.count);
    return gm_flatten(g, gm_bag(g, rows, ids, &s->bags), 1);
}

static gm_val embed(const embedding_tables *e, gm_graph *g, const gm_column *column, gm_val ids, gm_val tail) {
    if (!column->feature_count)
        return gm_graph_fail(g, GM_E_SHAPE, "the column '%s' has no categorical features", column->name);
    if (e->widths.count && (int64_t)e->widths.count != column->feature_count)
        return gm_graph_fail(g, GM_E_SHAPE, "it has %zu widths, but the data has %" PRId64 " categorical features",
                             e->widths.count, column->feature_count);
    stacks all = {.items = gm_graph_alloc(g, (size_t)column->feature_count, sizeof(stack *))};
    if (!all.items) return GM_ABSENT;
    int64_t own = sort_into_stacks(e, g, column, &all), more = tail.id ? gm_last_axis(g, tail).size : 0;
    gm_axis columns = {"features", own + more};
    gm_val y = GM_ABSENT;
    for (size_t i = 0; i < all.count && gm_graph_status(g) == GM_OK; i++) {
        const stack *s = all.items[i];
        y = gm_move_columns(g, look_up(e, g, s, ids), y,
                            (gm_move_columns_attrs){columns, s->blocks, .count = s->bags.count});
    }
    if (!tail.id) return y;
    gm_column_block *last = gm_graph_alloc(g, 1, sizeof *last);
    if (last) *last = (gm_column_block){0, (int32_t)own, (int32_t)more};
    return gm_move_columns(g, tail, y, (gm_move_columns_attrs){columns, last, .count = 1});
}

gm_val gm_embed_features(gm_graph *g, const char *name, const gm_object *tables, const gm_column *column, gm_val ids,
                         gm_val tail) {
    if (gm_graph_status(g) != GM_OK) return GM_ABSENT;
    gm_enter_object(g, name, tables);
    gm_val y = embed(tables->self, g, column, ids, tail);
    gm_leave(g);
    gm_blame_in_graph(g, tables);
    return y;
}
