/* Images for prediction, brought to the model's size as its training data would be in evaluation. */
#pragma once

#include "data/files/image.h"

/* Whether the column holds grey or RGB images from 0 to 1. */
bool gm_takes_images(const gm_column *column);
/* Resizes the image that lies ahead, takes its centre if training took crops, and writes it as the column's values. */
gm_status gm_read_image_input(gm_reader *reader, const gm_column *column, float *values, gm_error *err);
