#include "core/optim/schedule.h"

#include <math.h>

const gm_kind gm_kind_schedule = {.name = "schedule",
                                  .doc = "A value that depends on the step. A number is a constant one.",
                                  .from_number = &gm_constant};

double gm_schedule_at(const gm_object *schedule, gm_moment now) {
    return ((const gm_schedule_methods *)schedule->component->methods)->at(schedule->self, now);
}

#define SCHEDULE(component, T, table, function)                                                                        \
    .name = #component, .kind = &gm_kind_schedule, .size = sizeof(T), .fields = (table),                               \
    .methods = &(const gm_schedule_methods) {                                                                          \
        function                                                                                                       \
    }

typedef struct {
    double value;
} constant;

static const gm_field constant_fields[] = {
    {GM_REAL(constant, value), .required = true, .range = "[0, inf)", .doc = "The value at every step."},
    {0},
};

static double constant_at(const void *self, gm_moment now) {
    (void)now;
    return ((const constant *)self)->value;
}

const gm_component gm_constant = {SCHEDULE(constant, constant, constant_fields, constant_at), .doc = "Never changes."};

/* A linear rise to the peak, then one of several decays. */
typedef struct {
    double peak, initial, final, factor;
    int64_t warmup, steps, every;
} decay;

#define PEAK_FIELD GM_REAL(decay, peak), .required = true, .range = "[0, inf)", .doc = "The value after the warm-up."
#define WARMUP_FIELD GM_INT(decay, warmup), .range = "[0, inf)", .doc = "Steps of linear rise from 0 to the peak."

static double warmed(const decay *d, gm_moment now, double later) {
    return now.step <= d->warmup ? d->initial + (d->peak - d->initial) * (double)now.step / (double)d->warmup : later;
}

static const gm_field bounded_fields[] = {
    {PEAK_FIELD},
    {WARMUP_FIELD},
    {GM_REAL(decay, final), .range = "[0, inf)", .doc = "The value that the decay ends at."},
    {GM_INT(decay, steps), .range = "[0, inf)", .doc = "Steps until then, the warm-up included; 0: train.steps."},
    {0},
};

static void check_bounded(const void *self, gm_checker *checker) {
    const decay *d = self;
    if (d->steps && d->steps < d->warmup) gm_complain(checker, "steps", "the decay ends before the warm-up does");
}

/* 0 at the first step after the warm-up and 1 just past the last, so that no step is wasted at a rate of 0. */
static double progress(const decay *d, gm_moment now) {
    int64_t length = (d->steps ? d->steps : now.steps) - d->warmup;
    return length > 0 ? fmin(1, (double)(now.step - 1 - d->warmup) / (double)length) : 1;
}

static double cosine_at(const void *self, gm_moment now) {
    const decay *d = self;
    return warmed(d, now, d->final + (d->peak - d->final) * (1 + cos(M_PI * progress(d, now))) / 2);
}

const gm_component gm_cosine = {SCHEDULE(cosine, decay, bounded_fields, cosine_at), .check = check_bounded,
                                .doc = "Warms up, then falls along half a cosine wave."};

static double cosine_annealing_at(const void *self, gm_moment now) {
    const decay *d = self;
    double done = (double)(now.step - 1), steps = (double)(d->steps ? d->steps : now.steps);
    if (now.step <= d->warmup) return d->peak * done / (double)d->warmup;
    return d->final + (d->peak - d->final) * (1 + cos(M_PI * fmin(done / steps, 1))) / 2;
}

const gm_component gm_cosine_annealing = {
    SCHEDULE(cosine_annealing, decay, bounded_fields, cosine_annealing_at), .check = check_bounded,
    .doc = "Half a cosine wave over the whole run, whose start the warm-up replaces, as in OpenNMT-tf."};

static double linear_at(const void *self, gm_moment now) {
    const decay *d = self;
    return warmed(d, now, d->peak + (d->final - d->peak) * progress(d, now));
}

const gm_component gm_linear_decay = {SCHEDULE(linear_decay, decay, bounded_fields, linear_at), .check = check_bounded,
                                      .doc = "Warms up, then falls in a straight line."};

static const gm_field exponential_fields[] = {
    {PEAK_FIELD},
    {WARMUP_FIELD},
    {GM_REAL(decay, factor), .required = true, .range = "(0, 1]", .doc = "What the value is multiplied by."},
    {GM_INT(decay, every), .def.i = 1, .range = "[1, inf)", .doc = "Steps between multiplications."},
    {0},
};

static double exponential_at(const void *self, gm_moment now) {
    const decay *d = self;
    int64_t times = (now.step - 1 - d->warmup) / d->every;
    return warmed(d, now, d->peak * pow(d->factor, (double)times));
}

const gm_component gm_exponential_decay = {SCHEDULE(exponential_decay, decay, exponential_fields, exponential_at),
                                           .doc = "Warms up, then shrinks by a factor every so many steps."};

static const gm_field inverse_sqrt_fields[] = {
    {PEAK_FIELD},
    {GM_INT(decay, warmup), .range = "[0, inf)", .doc = "Steps of linear rise from the initial value to the peak."},
    {GM_REAL(decay, initial), .range = "[0, inf)", .doc = "The value that the warm-up rises from."},
    {0},
};

static double inverse_sqrt_at(const void *self, gm_moment now) {
    const decay *d = self;
    return warmed(d, now, d->peak * sqrt((double)GM_MAX(d->warmup, 1) / (double)now.step));
}

const gm_component gm_inverse_sqrt = {SCHEDULE(inverse_sqrt, decay, inverse_sqrt_fields, inverse_sqrt_at),
                                      .doc = "Warms up, then falls with the square root of the step."};

typedef struct {
    double scale;
    int64_t width, warmup;
} root_decay;

static const gm_field noam_fields[] = {
    {GM_REAL(root_decay, scale), .def.r = 2, .range = "[0, inf)", .doc = "Multiplies every value."},
    {GM_INT(root_decay, width), .required = true, .range = "[1, inf)", .doc = "The model's width."},
    {GM_INT(root_decay, warmup), .def.i = 8000, .range = "[1, inf)", .doc = "Steps of linear rise."},
    {0},
};

static double noam_at(const void *self, gm_moment now) {
    const root_decay *d = self;
    double step = (double)now.step;
    return d->scale / sqrt((double)d->width) * fmin(1 / sqrt(step), step * pow((double)d->warmup, -1.5));
}

const gm_component gm_noam = {SCHEDULE(noam, root_decay, noam_fields, noam_at),
                              .doc = "The Transformer's: inverse_sqrt with a peak of scale / sqrt(width * warmup)."};

static const gm_field rsqrt_fields[] = {
    {GM_REAL(root_decay, scale), .def.r = 1, .range = "[0, inf)", .doc = "Multiplies every value."},
    {GM_INT(root_decay, warmup), .required = true, .range = "[1, inf)", .doc = "Steps before the decay begins."},
    {0},
};

static double rsqrt_at(const void *self, gm_moment now) {
    const root_decay *d = self;
    return d->scale / sqrt((double)GM_MAX(now.step - 1, d->warmup));
}

const gm_component gm_rsqrt_decay = {SCHEDULE(rsqrt_decay, root_decay, rsqrt_fields, rsqrt_at),
                                     .doc = "Holds still, then is the scale over the square root of the updates made."};

typedef struct {
    gm_object *schedule;
    int64_t delay, every;
    double minimum;
} paced;

static const gm_field paced_fields[] = {
    {GM_SLOT(paced, schedule, gm_kind_schedule), .required = true, .doc = "The schedule to follow."},
    {GM_INT(paced, delay), .range = "[0, inf)", .doc = "Steps before it starts to move."},
    {GM_INT(paced, every), .def.i = 1, .range = "[1, inf)", .doc = "Steps of the run for each step of it."},
    {GM_REAL(paced, minimum), .range = "[0, inf)", .doc = "Lower values are raised to this."},
    {0},
};

static int64_t inner_step(const paced *p, int64_t step) { return GM_MAX(step - 1 - p->delay, 0) / p->every + 1; }

static double paced_at(const void *self, gm_moment now) {
    const paced *p = self;
    double value =
        gm_schedule_at(p->schedule, (gm_moment){inner_step(p, now.step), inner_step(p, now.steps), now.fault});
    return value < p->minimum ? p->minimum : value; /* Not fmax, which would hide a NaN. */
}

const gm_component gm_paced = {SCHEDULE(paced, paced, paced_fields, paced_at),
                               .doc = "Another schedule, delayed, slowed down or held above a minimum."};

typedef struct {
    gm_reals values;
    gm_ints boundaries;
} piecewise;

static const gm_field piecewise_fields[] = {
    {GM_REALS(piecewise, values), .required = true, .range = "[0, inf)", .doc = "The value of each piece."},
    {GM_INTS(piecewise, boundaries), .required = true, .range = "[1, inf)",
     .doc = "The last step of each piece but the last."},
    {0},
};

static void check_piecewise(const void *self, gm_checker *checker) {
    const piecewise *p = self;
    if (p->values.count != p->boundaries.count + 1)
        gm_complain(checker, "values", "expected %zu values, one more than the boundaries, but got %zu",
                    p->boundaries.count + 1, p->values.count);
    for (size_t i = 1; i < p->boundaries.count; i++)
        if (p->boundaries.items[i] <= p->boundaries.items[i - 1])
            gm_complain(checker, "boundaries", "item %zu is not above the one before it", i + 1);
}

static double piecewise_at(const void *self, gm_moment now) {
    const piecewise *p = self;
    size_t piece = 0;
    while (piece < p->boundaries.count && now.step > p->boundaries.items[piece]) piece++;
    return p->values.items[piece];
}

const gm_component gm_piecewise = {SCHEDULE(piecewise, piecewise, piecewise_fields, piecewise_at),
                                   .check = check_piecewise, .doc = "Holds each of several values in turn."};
