#pragma once

#include <stddef.h>
#include <stdint.h>

/* Extends a standard CRC32C, which starts at 0. */
uint32_t gm_crc32c(uint32_t crc, const void *bytes, size_t size);
/* The CRC32C as TFRecord files hold it. */
uint32_t gm_masked_crc32c(const void *bytes, size_t size);
