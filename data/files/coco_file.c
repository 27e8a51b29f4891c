#include "data/files/coco_file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/json.h"
#include "data/files/coco_mask.h"
#include "data/files/reader.h"

typedef struct {
    gm_reader *reader;
    gm_status status;
    gm_error *err;
} feed;

static size_t feed_parser(void *buffer, size_t size, void *context) {
    feed *f = context;
    size_t got = 0;
    f->status = gm_reader_read(f->reader, buffer, size, &got, f->err);
    return f->status == GM_OK ? got : (size_t)-1;
}

static gm_status parse(gm_reader *reader, json_t **root, gm_error *err) {
    const char *name = gm_reader_facts(reader)->name;
    gm_span head;
    GM_TRY(gm_reader_peek(reader, 3, &head, err));
    if (head.size >= 3 && memcmp(head.bytes, "\xEF\xBB\xBF", 3) == 0) gm_reader_skip(reader, 3);
    if (head.size >= 2 && (memchr(head.bytes, 0, 2) || memchr(head.bytes, 0xFF, 2)))
        return gm_fail(err, GM_E_DATA, "%s is not UTF-8 text; if it is UTF-16, save it as UTF-8", name);
    feed f = {reader, GM_OK, err};
    json_error_t fault;
    *root = json_load_callback(feed_parser, &f, JSON_REJECT_DUPLICATES, &fault);
    if (*root || f.status != GM_OK) return f.status;
    if (gm_json_lacked_memory(&fault)) return gm_context(err, gm_out_of_memory(err), "%s", name);
    return gm_fail(err, GM_E_DATA, "%s is not valid JSON: line %d, column %d: %s", name, fault.line, fault.column,
                   fault.text);
}

/* An item of one of the file's lists. */
typedef struct {
    int64_t id;
    json_t *json;
} item;

typedef GM_LIST_OF(item) item_index;

static int by_id(const void *a, const void *b) {
    int64_t left = ((const item *)a)->id, right = ((const item *)b)->id;
    return (left > right) - (left < right);
}

static gm_status read_whole(const json_t *object, const char *key, int64_t *value, gm_error *err) {
    const json_t *json = json_object_get(object, key);
    double real = json_number_value(json);
    if (!json_is_integer(json) && !(json_is_real(json) && real == floor(real) && fabs(real) < 0x1p53))
        return gm_fail(err, GM_E_DATA, "\"%s\" %s", key, json ? "is not a whole number" : "is missing");
    *value = json_is_integer(json) ? json_integer_value(json) : (int64_t)real;
    return GM_OK;
}

static gm_status index_list(gm_pool *pool, const json_t *root, const char *key, item_index *index, gm_error *err) {
    const json_t *list = json_object_get(root, key);
    if (!json_array_size(list))
        return gm_fail(err, GM_E_DATA, "it has no \"%s\"; expected COCO's instances format", key);
    *index = (item_index){GM_NEW(pool, item, json_array_size(list)), json_array_size(list)};
    if (!index->items) return gm_out_of_memory(err);
    for (size_t i = 0; i < index->count; i++) {
        item *it = &index->items[i];
        it->json = json_array_get(list, i);
        GM_TRY(gm_context(err, read_whole(it->json, "id", &it->id, err), "item %zu of \"%s\"", i + 1, key));
    }
    qsort(index->items, index->count, sizeof(item), by_id);
    for (size_t i = 1; i < index->count; i++)
        if (index->items[i].id == index->items[i - 1].id)
            return gm_fail(err, GM_E_DATA, "two \"%s\" have the id %" PRId64, key, index->items[i].id);
    return GM_OK;
}

static gm_status look_up(item_index index, const json_t *annotation, const char *key, int64_t *place, gm_error *err) {
    item wanted = {0};
    GM_TRY(read_whole(annotation, key, &wanted.id, err));
    const item *found = bsearch(&wanted, index.items, index.count, sizeof wanted, by_id);
    if (!found) return gm_fail(err, GM_E_DATA, "its %s is %" PRId64 ", which the file does not list", key, wanted.id);
    *place = found - index.items;
    return GM_OK;
}

static gm_status read_name(const json_t *object, const char *key, const char **name, gm_error *err) {
    *name = json_string_value(json_object_get(object, key));
    return *name && **name ? GM_OK : gm_fail(err, GM_E_DATA, "it has no \"%s\"", key);
}

static gm_status read_image(item from, gm_coco_image *image, gm_error *err) {
    int64_t height, width;
    GM_TRY(read_whole(from.json, "height", &height, err));
    GM_TRY(read_whole(from.json, "width", &width, err));
    if (GM_MIN(height, width) < 1 || height > INT32_MAX / width)
        return gm_fail(err, GM_E_DATA, "%" PRId64 " x %" PRId64 " is no size that an image can have", height, width);
    *image = (gm_coco_image){from.id, .list = {(int32_t)height, (int32_t)width, 0}, .words = GM_LIST_WORDS};
    return read_name(from.json, "file_name", &image->file_name, err);
}

/* An object without a mask fills its box. */
static gm_status read_outline(json_t *annotation, const gm_object_list *image, gm_coco_object *object, gm_error *err) {
    double x, y, w, h, width = image->width, height = image->height;
    if (json_unpack(annotation, "{s[FFFF!]}", "bbox", &x, &y, &w, &h) != 0 || w < 0 || h < 0)
        return gm_fail(err, GM_E_DATA,
                       "its \"bbox\" is not four numbers: left, top, and a width and height of 0 or more");
    if (x < -width || y < -height || x + w > 2 * width || y + h > 2 * height)
        return gm_fail(err, GM_E_DATA, "its bbox [%g, %g, %g, %g] reaches far outside the image", x, y, w, h);
    object->box = (gm_box){(float)(x / width), (float)(y / height), (float)(w / width), (float)(h / height)};
    json_t *given = json_object_get(annotation, "segmentation");
    bool has_mask = given && !json_is_null(given) && !(json_is_array(given) && !json_array_size(given));
    object->segmentation = has_mask ? given : json_pack("[[ff ff ff ff]]", x, y, x + w, y, x + w, y + h, x, y + h);
    return has_mask || json_object_set_new(annotation, "segmentation", object->segmentation) == 0
               ? GM_OK
               : gm_out_of_memory(err);
}

static gm_status add_object(gm_pool *pool, json_t *annotation, item_index images, item_index categories,
                            gm_coco_file *file, gm_error *err) {
    gm_coco_object object = {0};
    int64_t place, room;
    GM_TRY(look_up(images, annotation, "image_id", &place, err));
    GM_TRY(look_up(categories, annotation, "category_id", &object.category, err));
    const json_t *flag = json_object_get(annotation, "iscrowd");
    int64_t crowd = json_is_true(flag);
    if (flag && !json_is_boolean(flag)) GM_TRY(read_whole(annotation, "iscrowd", &crowd, err));
    object.is_crowd = crowd != 0;
    gm_coco_image *image = &file->images.items[place];
    GM_TRY(read_outline(annotation, &image->list, &object, err));
    GM_TRY(gm_context(err, gm_check_coco_mask(object.segmentation, &image->list, &room, err), "its segmentation"));
    image->words += GM_OBJECT_WORDS + room;
    image->list.count++;
    return GM_PUSH(pool, &image->objects, object) ? GM_OK : gm_out_of_memory(err);
}

static gm_label name_annotation(const json_t *annotation, size_t index) {
    const json_t *id = json_object_get(annotation, "id");
    return json_is_integer(id) ? gm_format("the annotation with id %lld", json_integer_value(id))
                               : gm_format("item %zu of \"annotations\"", index + 1);
}

static gm_status read_lists(gm_pool *pool, gm_coco_file *file, gm_error *err) {
    item_index images, categories;
    GM_TRY(index_list(pool, file->root, "images", &images, err));
    GM_TRY(index_list(pool, file->root, "categories", &categories, err));
    file->images.items = GM_NEW(pool, gm_coco_image, file->images.count = images.count);
    file->categories = (gm_strings){GM_NEW(pool, const char *, categories.count), categories.count};
    if (!file->images.items || !file->categories.items) return gm_out_of_memory(err);
    for (size_t i = 0; i < images.count; i++)
        GM_TRY(gm_context(err, read_image(images.items[i], &file->images.items[i], err), "the image with id %" PRId64,
                          images.items[i].id));
    for (size_t i = 0; i < categories.count; i++)
        GM_TRY(gm_context(err, read_name(categories.items[i].json, "name", &file->categories.items[i], err),
                          "the category with id %" PRId64, categories.items[i].id));
    const json_t *annotations = json_object_get(file->root, "annotations");
    if (!json_array_size(annotations)) return gm_fail(err, GM_E_DATA, "it has no \"annotations\"");
    for (size_t i = 0; i < json_array_size(annotations); i++) {
        json_t *annotation = json_array_get(annotations, i);
        gm_status status = add_object(pool, annotation, images, categories, file, err);
        if (status != GM_OK) return gm_context(err, status, "%s", name_annotation(annotation, i).text);
    }
    return GM_OK;
}

gm_status gm_coco_open(gm_pool *pool, const char *path, gm_coco_file *file, gm_error *err) {
    gm_reader *reader;
    GM_TRY(gm_reader_open(path, &reader, err));
    gm_status status = parse(reader, &file->root, err);
    gm_reader_close(reader);
    return status == GM_OK ? gm_context(err, read_lists(pool, file, err), "'%s'", path) : status;
}

void gm_coco_write_objects(const gm_coco_image *image, const int32_t *labels, gm_object_list *list) {
    *list = image->list;
    gm_image_object *to = gm_first_object(list);
    for (size_t i = 0; i < image->objects.count; i++, to = gm_next_object(to)) {
        const gm_coco_object *from = &image->objects.items[i];
        *to = (gm_image_object){labels[from->category], from->is_crowd, .box = from->box};
        to->edge_count = (int32_t)gm_draw_coco_mask(from->segmentation, list, to->edges);
    }
}

void gm_coco_close(gm_coco_file *file) {
    json_decref(file->root);
    *file = (gm_coco_file){0};
}
