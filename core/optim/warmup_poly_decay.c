/* The schedule of TensorFlow's ranking models, which counts steps from 0. */
#include <math.h>

#include "core/optim/schedule.h"

typedef struct {
    double peak, power, minimum;
    int64_t warmup, decay_start, decay_steps;
} poly_decay;

static const gm_field poly_decay_fields[] = {
    {GM_REAL(poly_decay, peak), .required = true, .range = "[0, inf)", .doc = "The value after the warm-up."},
    {GM_INT(poly_decay, warmup), .required = true, .range = "[0, inf)",
     .doc = "Steps of linear rise from 0 to the peak; 0: the peak for ever, with no decay and no minimum."},
    {GM_INT(poly_decay, decay_start), .range = "[0, inf)", .doc = "Steps before the decay, the warm-up included."},
    {GM_INT(poly_decay, decay_steps), .range = "[0, inf)", .doc = "Steps in which it falls to 0; 0: no decay."},
    {GM_REAL(poly_decay, power), .def.r = 2, .range = "(0, inf)",
     .doc = "The power of the share of them that is left."},
    {GM_REAL(poly_decay, minimum), .range = "[0, inf)", .doc = "The value is never below this."},
    {0},
};

static double poly_decay_at(const void *self, gm_moment now) {
    const poly_decay *d = self;
    int64_t done = now.step - 1;
    if (!d->warmup) return d->peak;
    if (done < d->warmup) return fmax(d->minimum, d->peak * (double)done / (double)d->warmup);
    double gone =
        d->decay_steps && done > d->decay_start ? (double)(done - d->decay_start) / (double)d->decay_steps : 0;
    return fmax(d->minimum, d->peak * pow(1 - fmin(gone, 1), d->power));
}

const gm_component gm_warmup_poly_decay = {.name = "warmup_poly_decay",
                                           .doc = "Warms up, holds the peak, then falls as a power of the steps left.",
                                           .kind = &gm_kind_schedule,
                                           .size = sizeof(poly_decay),
                                           .fields = poly_decay_fields,
                                           .methods = &(const gm_schedule_methods){poly_decay_at}};
