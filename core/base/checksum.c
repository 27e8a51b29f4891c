#include "core/base/checksum.h"

#include <isa-l/crc.h>
#include <limits.h>

#include "core/base/macros.h"

uint32_t gm_crc32c(uint32_t crc, const void *bytes, size_t size) {
    for (size_t done = 0; done < size; done += INT_MAX)
        crc = ~crc32_iscsi((unsigned char *)bytes + done, (int)GM_MIN(size - done, INT_MAX), ~crc);
    return crc;
}

uint32_t gm_masked_crc32c(const void *bytes, size_t size) {
    uint32_t crc = gm_crc32c(0, bytes, size);
    return (crc >> 15 | crc << 17) + 0xA282EAD8U;
}
