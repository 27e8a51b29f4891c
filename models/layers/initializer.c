#include "models/layers/initializer.h"

#include <math.h>

const gm_kind gm_kind_initializer = {
    .name = "initializer", .doc = "How a parameter starts. A number fills it.", .from_number = &gm_filled};

enum { FAN_IN, FAN_OUT, FAN_MEAN };
static const char *const fan_names[] = {"in", "out", "mean", NULL};

typedef struct {
    union {
        double value, bound, deviation, gain;
    };
    int fan;
} initializer;

typedef struct {
    int law;
    bool scaled; /* By the root of a fan. */
} initializer_methods;

gm_init gm_initial(const gm_object *object, gm_fans fans) {
    static const initializer glorot = {.gain = 1.7320508075688772, .fan = FAN_MEAN};
    const initializer *self = object->component == &gm_glorot_uniform ? &glorot : object->self;
    const initializer_methods *methods = object->component->methods;
    const double by[] = {
        [FAN_IN] = (double)fans.in, [FAN_OUT] = (double)fans.out, [FAN_MEAN] = (double)(fans.in + fans.out) / 2};
    return (gm_init){methods->law, methods->scaled ? self->gain / sqrt(by[self->fan]) : self->value};
}

#define INITIALIZER(text, table, law, is_scaled)                                                                       \
    .name = (text), .kind = &gm_kind_initializer, .size = sizeof(initializer), .fields = (table),                      \
    .methods = &(const initializer_methods) {                                                                          \
        (law), (is_scaled)                                                                                             \
    }

static const gm_field filled_fields[] = {
    {GM_REAL(initializer, value), .required = true, .range = "[-1e30, 1e30]", .doc = "The value of every element."},
    {0},
};
const gm_component gm_filled = {INITIALIZER("filled", filled_fields, GM_INIT_CONSTANT, false),
                                .doc = "One value everywhere. A bare number means this."};

static const gm_field uniform_fields[] = {
    {GM_REAL(initializer, bound), .required = true, .range = "[0, 1e30]", .doc = "The bound on either side of zero."},
    {0},
};
const gm_component gm_random_uniform_law = {INITIALIZER("random_uniform", uniform_fields, GM_INIT_UNIFORM, false),
                                            .doc = "Uniform within a bound."};

static const gm_field normal_fields[] = {
    {GM_REAL(initializer, deviation), .def.r = 0.02, .range = "[0, 1e30]", .doc = "The standard deviation."},
    {0},
};
const gm_component gm_random_normal_law = {INITIALIZER("random_normal", normal_fields, GM_INIT_NORMAL, false),
                                           .doc = "Normal, with mean 0."};

static const gm_field scaled_fields[] = {
    {GM_REAL(initializer, gain), .def.r = 1, .range = "[0, 1e30]", .doc = "Multiplies the values."},
    {GM_CHOICE(initializer, fan, fan_names), .def.s = "in",
     .doc = "The count of a layer's inputs, that of its outputs, or their mean."},
    {0},
};
const gm_component gm_scaled_uniform = {INITIALIZER("scaled_uniform", scaled_fields, GM_INIT_UNIFORM, true),
                                        .doc = "Uniform within gain / sqrt(fan) on either side of zero."};
const gm_component gm_scaled_normal = {INITIALIZER("scaled_normal", scaled_fields, GM_INIT_NORMAL, true),
                                       .doc = "Normal, with mean 0 and a deviation of gain / sqrt(fan)."};
const gm_component gm_glorot_uniform = {INITIALIZER("glorot_uniform", NULL, GM_INIT_UNIFORM, true),
                                        .doc = "Uniform within sqrt(6 / (inputs + outputs)) on either side of zero."};

static const gm_field truncated_fields[] = {
    {GM_REAL(initializer, deviation), .def.r = 0.05, .range = "[0, 1e30]",
     .doc = "The standard deviation before the cut."},
    {0},
};
const gm_component gm_truncated_normal = {
    INITIALIZER("truncated_normal", truncated_fields, GM_INIT_TRUNCATED_NORMAL, false),
    .doc = "Normal, with mean 0, cut off at two deviations."};
const gm_component gm_scaled_truncated_normal = {
    INITIALIZER("scaled_truncated_normal", scaled_fields, GM_INIT_TRUNCATED_NORMAL, true),
    .doc = "As truncated_normal, with a deviation of gain / sqrt(fan)."};
