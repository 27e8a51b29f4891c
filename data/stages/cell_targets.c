/* What a detector should give for each cell of a grid over the image. */
#include <math.h>
#include <string.h>

#include "core/config/tree.h"
#include "core/train/objects.h"
#include "data/stages/image_stage.h"

typedef struct {
    gm_ints size;
    int64_t mask_size;
} cell_targets;

static const gm_field cell_targets_fields[] = {
    {GM_INTS(cell_targets, size), .required = true, .range = "[1, 4096]",
     .doc = "The rows and columns of the grid. The detector's body must give a vector for each cell."},
    {GM_INT(cell_targets, mask_size), .def.i = 14, .range = "[1, 256]",
     .doc = "The height and width at which masks are learned."},
    {0},
};

/* A box is its centre's place down and across from the middle of the cell, then the logarithms of its height and
 * width, all in cells. Only evaluation keeps the objects. */
enum { INPUT, TARGET, BOXES, MASKS, OBJECTS };

typedef struct {
    gm_object_list *objects;
    const gm_image_object **owners; /* Of each cell. */
} cell_targets_state;

static void cell_targets_check(const void *object, gm_checker *checker) {
    const cell_targets *self = object;
    if (self->size.count != 2)
        gm_complain(checker, "size", "expected two numbers, rows and columns; got %zu", self->size.count);
}

static gm_status cell_targets_open(gm_stage *stage, gm_error *err) {
    const cell_targets *self = stage->object->self;
    gm_column *columns = stage->spec.columns, objects = columns[1];
    if (stage->spec.count != 2 || gm_find_column(&stage->spec, "objects") != 1 || !objects.type.rank ||
        strcmp(objects.type.axes[0].name, "words") != 0)
        return gm_blame(stage->object, NULL,
                        gm_fail(err, GM_E_SHAPE, "it needs images with objects, as coco and scenes give"), err);
    gm_axis down = {"cell_row", self->size.items[0]}, across = {"cell_column", self->size.items[1]};
    columns[TARGET] =
        (gm_column){"target", GM_TYPE(GM_I32, down, across), objects.classes, .vocabulary = objects.vocabulary};
    columns[BOXES] = (gm_column){"boxes", .type = GM_TYPE(GM_F32, down, across, {"box", 4})};
    columns[MASKS] = (gm_column){"masks", .type = GM_TYPE(GM_F32, down, across, {"mask_row", self->mask_size},
                                                          {"mask_column", self->mask_size})};
    columns[OBJECTS] = objects;
    stage->spec.count = stage->options->training ? OBJECTS : OBJECTS + 1;
    return GM_OK;
}

static gm_status cell_targets_load(gm_stage *stage, gm_error *err) {
    cell_targets_state *state = stage->state;
    state->objects = gm_pool_alloc(stage->pool, 1, (size_t)gm_bytes(&stage->before->spec.columns[1].type));
    state->owners =
        GM_NEW(stage->pool, const gm_image_object *, (size_t)gm_elements(&stage->spec.columns[TARGET].type));
    return state->objects && state->owners ? GM_OK : gm_blame(stage->object, NULL, gm_out_of_memory(err), err);
}

/* Which of `count` equal parts of the image a share of it falls in. */
static int64_t part_at(double share, int64_t count) {
    return (int64_t)fmin(fmax(share * (double)count, 0), (double)count - 1);
}

static bool mask_at(const gm_object_list *list, const gm_image_object *object, double y, double x) {
    return gm_mask_has(gm_mask_of(object), part_at(x, list->width) * list->height + part_at(y, list->height));
}

/* The cell with an object's centre is to find it; of several, the largest. Other cells in a crowd are not counted. */
static void assign(const cell_targets *self, const gm_object_list *list, const gm_image_object **owners,
                   int32_t *target) {
    int64_t rows = self->size.items[0], columns = self->size.items[1];
    for (int64_t cell = 0; cell < rows * columns; cell++) {
        owners[cell] = NULL;
        target[cell] = GM_EMPTY_CELL;
    }
    const gm_image_object *object = gm_first_object(list);
    for (int32_t i = 0; i < list->count; i++, object = gm_next_object(object)) {
        for (int64_t row = 0; object->is_crowd && row < rows; row++)
            for (int64_t column = 0; column < columns; column++)
                if (mask_at(list, object, ((double)row + 0.5) / (double)rows, ((double)column + 0.5) / (double)columns))
                    target[row * columns + column] = GM_IGNORED_CELL;
        gm_box box = object->box;
        int64_t cell =
            part_at(box.top + box.height / 2.0, rows) * columns + part_at(box.left + box.width / 2.0, columns);
        if (!object->is_crowd && gm_box_area(box) > (owners[cell] ? gm_box_area(owners[cell]->box) : 0))
            owners[cell] = object;
    }
}

static void encode(const cell_targets *self, const gm_object_list *list, const gm_image_object *object, int64_t cell,
                   float *box, float *mask) {
    int64_t row = cell / self->size.items[1], column = cell % self->size.items[1], size = self->mask_size;
    double rows = (double)self->size.items[0], columns = (double)self->size.items[1];
    gm_box b = object->box;
    box[0] = (float)((b.top + b.height / 2.0) * rows - (double)row - 0.5);
    box[1] = (float)((b.left + b.width / 2.0) * columns - (double)column - 0.5);
    box[2] = (float)log(b.height * rows);
    box[3] = (float)log(b.width * columns);
    for (int64_t y = 0; y < size; y++)
        for (int64_t x = 0; x < size; x++)
            *mask++ = mask_at(list, object, b.top + b.height * ((double)y + 0.5) / (double)size,
                              b.left + b.width * ((double)x + 0.5) / (double)size);
}

static gm_status read_example(gm_stage *stage, gm_pick *pick, void *const *row, gm_error *err) {
    const cell_targets *self = stage->object->self;
    const cell_targets_state *state = stage->state;
    gm_object_list *list = row[OBJECTS] ? row[OBJECTS] : state->objects;
    gm_array example[GM_MAX_COLUMNS] = {{.data = row[INPUT]}, {.data = list}};
    for (int i = 0; i < 2; i++)
        example[i].type = gm_type_prepend(&stage->before->spec.columns[i].type, (gm_axis){"batch", 1});
    GM_TRY(gm_methods_of(stage->before)->read(stage->before, pick, 1, example, err));
    int32_t *target = row[TARGET];
    assign(self, list, state->owners, target);
    for (int i = BOXES; i <= MASKS; i++) memset(row[i], 0, (size_t)gm_bytes(&stage->spec.columns[i].type));
    for (int64_t cell = 0; cell < gm_elements(&stage->spec.columns[TARGET].type); cell++) {
        if (!state->owners[cell]) continue;
        target[cell] = state->owners[cell]->label;
        encode(self, list, state->owners[cell], cell, (float *)row[BOXES] + 4 * cell,
               (float *)row[MASKS] + self->mask_size * self->mask_size * cell);
    }
    return GM_OK;
}

static gm_status cell_targets_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns,
                                   gm_error *err) {
    for (int64_t i = 0; i < count; i++) {
        void *row[OBJECTS + 1];
        for (int j = 0; j <= OBJECTS; j++)
            row[j] = j < OBJECTS || !stage->options->training
                         ? (char *)columns[j].data + i * gm_bytes(&stage->spec.columns[j].type)
                         : NULL;
        GM_TRY(read_example(stage, &picks[i], row, err));
    }
    return GM_OK;
}

const gm_component gm_cell_targets = {
    .name = "cell_targets",
    .doc = "Turns an image's objects into a class, a box and a mask for each cell of a grid, for a detector to learn.",
    .kind = &gm_kind_data,
    .size = sizeof(cell_targets),
    .fields = cell_targets_fields,
    .check = cell_targets_check,
    .methods = &(const gm_stage_methods){GM_STAGE_EXAMPLES, sizeof(cell_targets_state), .open = cell_targets_open,
                                         .load = cell_targets_load, .read = cell_targets_read},
};
