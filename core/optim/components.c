#include "core/optim/components.h"

#include "core/optim/group.h"

const gm_component *const gm_optim_components[] = {&gm_sgd,
                                                   &gm_adamw,
                                                   &gm_lazy_adam,
                                                   &gm_adagrad,
                                                   &gm_adafactor,
                                                   &gm_group,
                                                   &gm_constant,
                                                   &gm_cosine,
                                                   &gm_linear_decay,
                                                   &gm_exponential_decay,
                                                   &gm_inverse_sqrt,
                                                   &gm_piecewise,
                                                   &gm_cosine_annealing,
                                                   &gm_noam,
                                                   &gm_rsqrt_decay,
                                                   &gm_paced,
                                                   &gm_warmup_poly_decay,
                                                   NULL};
