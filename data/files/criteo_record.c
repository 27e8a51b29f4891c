#include "data/files/criteo_record.h"

#include <ctype.h>
#include <endian.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/random.h"
#include "data/files/numbers.h"

#define EACH_BYTE(value) (0x0101010101010101U * (value))

static inline bool ends_cell(char c) { return c == '\t' || c == '\n'; }
static inline bool is_digit(char c) { return (unsigned)(c - '0') < 10; }

/* Takes a cell, without the spaces around it. `at` is left on what ends it. */
static gm_span take_cell(const char **at) {
    const char *start = *at;
    while (!ends_cell(**at)) ++*at;
    const char *end = *at;
    while (start < end && *start == ' ') start++;
    while (start < end && end[-1] == ' ') end--;
    return (gm_span){start, (size_t)(end - start)};
}

static gm_status take_any_number(const char **at, double *value, gm_error *err) {
    gm_span cell = take_cell(at);
    *value = 0;
    const char *fault = cell.size ? gm_parse_number(cell, value) : NULL;
    return fault ? gm_fail(err, GM_E_DATA, "%s %s", gm_show_span(cell).text, fault) : GM_OK;
}

/* The top bit of each byte that lies between the two. Right up to the first byte outside ASCII. */
static inline uint64_t bytes_within(uint64_t word, unsigned low, unsigned high) {
    return (word + EACH_BYTE(0x80 - low)) & ~(word + EACH_BYTE(0x7F - high)) & EACH_BYTE(0x80);
}

static const double tens[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

/* Gives how many decimal digits there are. The first eight go without a branch, as their number cannot be foreseen. */
static inline int read_digits(const char *at, uint64_t *value) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    word = le64toh(word);
    uint64_t others = (~bytes_within(word, '0', '9') | word) & EACH_BYTE(0x80);
    int count = others ? __builtin_ctzll(others) / 8 : 8;
    word = (word & EACH_BYTE(0x0F)) << (32 - 4 * count) << (32 - 4 * count);
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFU;
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFU;
    *value = (uint32_t)(word * 10000 + (word >> 32));
    for (; is_digit(at[count]); count++) *value = 10 * *value + (uint64_t)(at[count] - '0');
    return count;
}

/* An empty cell is 0. Up to 15 digits and their power of ten are exact, so one division rounds as strtod does. */
static inline gm_status take_number(const char **at, double *value, gm_error *err) {
    bool negative = **at == '-' && is_digit((*at)[1]);
    const char *end = *at + negative;
    uint64_t whole, fraction = 0;
    int before = read_digits(end, &whole), after = 0;
    end += before;
    if (*end == '.' && before > 0) end += 1 + (after = read_digits(end + 1, &fraction));
    if (!ends_cell(*end) || before + after > 15) return take_any_number(at, value, err);
    *value = (double)(int64_t)whole;
    if (after) *value = (*value * tens[after] + (double)(int64_t)fraction) / tens[after];
    if (negative) *value = -*value;
    *at = end;
    return GM_OK;
}

/* Eight hexadecimal digits at once, as nearly all raw ids are. */
static inline bool read_eight_digits(const char *at, uint64_t *id) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    word = be64toh(word);
    uint64_t letters = bytes_within(word | EACH_BYTE(0x20), 'a', 'f');
    if ((word & EACH_BYTE(0x80)) || (letters | bytes_within(word, '0', '9')) != EACH_BYTE(0x80)) return false;
    word = (word & EACH_BYTE(0x0F)) + (letters >> 7) * 9;
    word = (word | word >> 4) & 0x00FF00FF00FF00FFU;
    word = (word | word >> 8) & 0x0000FFFF0000FFFFU;
    *id = (uint32_t)(word | word >> 16);
    return true;
}

static gm_status take_any_raw_id(const char **at, uint64_t *id, gm_error *err) {
    gm_span cell = take_cell(at);
    *id = 0;
    for (size_t i = 0; i < cell.size; i++) {
        char c = cell.bytes[i];
        if (!isxdigit((unsigned char)c) || i >= 16)
            return gm_fail(err, GM_E_DATA, "%s is no id of up to 16 hexadecimal digits", gm_show_span(cell).text);
        *id = *id << 4 | (uint64_t)(is_digit(c) ? c - '0' : (c | 0x20) - 'a' + 10);
    }
    return GM_OK;
}

static inline gm_status take_raw_id(const char **at, uint64_t *id, gm_error *err) {
    *id = 0;
    if (ends_cell(**at)) return GM_OK;
    if (!read_eight_digits(*at, id) || !ends_cell((*at)[8])) return take_any_raw_id(at, id, err);
    *at += 8;
    return GM_OK;
}

/* Gives 0 for -1, which marks a missing id. */
static inline gm_status take_decimal_id(const char **at, uint64_t *id, gm_error *err) {
    const char *start = *at, *end = start + read_digits(start, id);
    if (ends_cell(*end) && end - start <= 19) {
        *at = end;
        return GM_OK;
    }
    double value;
    if (take_any_number(at, &value, err) != GM_OK || value != floor(value) || value < -1 || value > 0x1p53)
        return gm_fail(err, GM_E_DATA, "%s is no decimal id, as this file's others are",
                       gm_show_span(take_cell(&start)).text);
    *id = (uint64_t)GM_MAX(value, 0);
    return GM_OK;
}

/* A size of 0 sets no bound. A division of 32 bits is several times as fast on some processors. */
static inline uint64_t wrap(uint64_t id, uint32_t size) {
    return id < size || size == 0 ? id : id <= UINT32_MAX ? (uint32_t)id % size : id % size;
}

static gm_status past_the_table(const gm_criteo_table *table, uint64_t id, gm_error *err) {
    return gm_fail(err, GM_E_DATA, "the id %" PRIu64 " is past the end of a vocabulary of %s; raise vocab_sizes", id,
                   gm_show_count(table->size).text);
}

/* The other ids of a bag are a function of the first, as in MLPerf. Trained models rest on it: it must never change. */
static void fill_bag(int64_t table_index, const gm_criteo_table *table, int32_t *bag) {
    gm_key key = gm_key_with((gm_key)table_index, (uint64_t)bag[0]);
    for (int32_t i = 1; i < table->slots; i++)
        bag[i] = (int32_t)((uint64_t)gm_random_bits(key, (uint32_t)i) * table->rows >> 32);
}

static gm_status wrong_width(const gm_criteo_layout *layout, gm_span row, gm_criteo_example *example, gm_error *err) {
    int64_t cells = 1;
    for (size_t i = 0; i < row.size; i++) cells += row.bytes[i] == '\t';
    example->cell = GM_MIN(cells, (int64_t)layout->names.count);
    return gm_fail(err, GM_E_DATA,
                   "expected %zu cells (a label, %" PRId64 " numbers and %" PRId64 " ids), but there are %" PRId64,
                   layout->names.count, layout->numbers, layout->table_count, cells);
}

static gm_status take_label(const char **at, int32_t *label, gm_error *err) {
    const char *start = *at;
    double value;
    if (take_number(at, &value, err) != GM_OK || (value != 0 && value != 1) ||
        (start[0] != '0' && start[0] != '1' && take_cell(&(const char *){start}).size == 0))
        return gm_fail(err, GM_E_DATA, "the label is %s; expected 0 or 1", gm_show_span(take_cell(&start)).text);
    *label = (int32_t)value;
    return GM_OK;
}

/* A count is whole, so "1.382" is likelier to be over a thousand than a little over one. */
static inline gm_status take_count(const char **at, double *value, gm_error *err) {
    const char *start = *at;
    GM_TRY(take_number(at, value, err));
    size_t size = (size_t)(*at - start);
    if (size < 5 || start[size - 4] != '.' || size > 7 || *start == '0') return GM_OK;
    return gm_fail(err, GM_E_DATA, "%s is ambiguous as a count: write no mark between thousands",
                   gm_show_span((gm_span){start, size}).text);
}

gm_status gm_parse_criteo_row(const gm_criteo_layout *layout, gm_span row, bool raw, gm_criteo_example *example,
                              gm_error *err) {
    const char *at = row.bytes;
    example->cell = 0;
    GM_TRY(take_label(&at, example->label, err));
    for (int64_t i = 0; i < layout->numbers; i++) {
        double value;
        example->cell++;
        if (*at++ != '\t') return wrong_width(layout, row, example, err);
        GM_TRY(raw ? take_count(&at, &value, err) : take_number(&at, &value, err));
        /* A count may be negative, and then has no logarithm. */
        example->numbers[i] = raw ? logf((float)GM_MAX(value, 0) + 1) : value == -1 ? 0 : (float)value;
    }
    int32_t *bag = example->ids;
    for (int64_t i = 0; i < layout->table_count; i++) {
        const gm_criteo_table *table = &layout->tables[i];
        uint64_t id;
        example->cell++;
        if (*at++ != '\t') return wrong_width(layout, row, example, err);
        GM_TRY(raw ? take_raw_id(&at, &id, err) : take_decimal_id(&at, &id, err));
        if (table->size && id >= table->size && !raw) return past_the_table(table, id, err);
        *bag = (int32_t)wrap(wrap(id, table->size), table->rows);
        if (table->slots > 1) fill_bag(i, table, bag);
        bag += table->slots;
    }
    return *at == '\n' ? GM_OK : wrong_width(layout, row, example, err);
}

void gm_count_raw_ids(const gm_criteo_layout *layout, gm_span row, int64_t *raw, int64_t *all) {
    const char *at = row.bytes;
    for (int64_t i = 0; at < row.bytes + row.size; i++, at++) {
        gm_span cell = take_cell(&at);
        if (i <= layout->numbers || cell.size == 0) continue;
        bool letter = false;
        for (size_t j = 0; j < cell.size; j++) letter |= isalpha((unsigned char)cell.bytes[j]) != 0;
        *raw += letter || (cell.size == 8 && cell.bytes[0] == '0');
        ++*all;
    }
}

/* The feature at that place among the names, with the values that it must have. */
static gm_status find_feature(const gm_criteo_layout *layout, const gm_tf_example *features, int64_t index,
                              int64_t count, const gm_tf_feature **found, gm_error *err) {
    const char *name = layout->long_names.items[index], *other = layout->names.items[index];
    *found = gm_find_tf_feature(features, name);
    if (!*found && (*found = gm_find_tf_feature(features, other))) name = other;
    if (!*found)
        return gm_fail(err, GM_E_DATA, "it has no feature '%s'%s", name,
                       index ? gm_format(" or '%s'", other).text : "");
    bool is_id = index > layout->numbers;
    gm_tf_kind kind = (*found)->kind;
    if ((int64_t)(*found)->count == count && (kind == GM_TF_INTS || (kind == GM_TF_FLOATS && !is_id))) return GM_OK;
    return gm_fail(err, GM_E_DATA, "the feature '%s' has %zu %s values; expected %" PRId64 " of %s", name,
                   (*found)->count, gm_tf_kind_name(kind), count,
                   is_id ? "int64, as multi_hot_sizes says" : "float or int64");
}

static gm_status blame_feature(const gm_tf_feature *feature, gm_status status, gm_error *err) {
    return gm_context(err, status, "the feature %s", gm_show_span(feature->name).text);
}

static gm_status read_bag(const gm_criteo_table *table, const int64_t *ids, int32_t *bag, gm_error *err) {
    for (int32_t i = 0; i < table->slots; i++) {
        if (ids[i] < 0) return gm_fail(err, GM_E_DATA, "the id %" PRId64 " is negative", ids[i]);
        if (table->size && ids[i] >= table->size) return past_the_table(table, (uint64_t)ids[i], err);
        bag[i] = (int32_t)wrap((uint64_t)ids[i], table->rows);
    }
    return GM_OK;
}

gm_status gm_parse_criteo_features(const gm_criteo_layout *layout, const gm_tf_example *features,
                                   gm_criteo_example *example, gm_error *err) {
    const gm_tf_feature *feature;
    for (int64_t i = 0; i <= layout->numbers; i++) {
        GM_TRY(find_feature(layout, features, i, 1, &feature, err));
        float value = gm_tf_number(features, feature, 0);
        if (!isfinite(value) || (i == 0 && value != 0 && value != 1)) {
            gm_error_set(err, "is %g; expected %s", (double)value, i ? "a finite number" : "0 or 1");
            return blame_feature(feature, GM_E_DATA, err);
        }
        if (i == 0) *example->label = (int32_t)value;
        if (i > 0) example->numbers[i - 1] = value;
    }
    int32_t *bag = example->ids;
    for (int64_t i = 0; i < layout->table_count; bag += layout->tables[i++].slots) {
        GM_TRY(find_feature(layout, features, 1 + layout->numbers + i, layout->tables[i].slots, &feature, err));
        gm_status status = read_bag(&layout->tables[i], features->ints.items + feature->first, bag, err);
        if (status != GM_OK) return blame_feature(feature, status, err);
    }
    return GM_OK;
}
