/* The memory functions that compilers call. The firmware links no C library. */
#include <stddef.h>
#include <stdint.h>

typedef struct __attribute__((may_alias)) {
    uint32_t value;
} word;

typedef struct __attribute__((may_alias, packed)) {
    uint32_t value;
} loose_word;

#define BLOCK 16u

/* All four words are read before any is written, so the two blocks may overlap. */
static inline __attribute__((always_inline)) void move_block(uint8_t *to, const uint8_t *from) {
    const loose_word *in = (const loose_word *)(const void *)from;
    word *out = (word *)(void *)to;
    const uint32_t a = in[0].value, b = in[1].value, c = in[2].value, d = in[3].value;
    out[0].value = a, out[1].value = b, out[2].value = c, out[3].value = d;
}

void *memmove(void *target, const void *source, size_t size) {
    uint8_t *to = target;
    const uint8_t *from = source;
    if ((uintptr_t)to - (uintptr_t)from >= size) {
        for (; size && (uintptr_t)to % 4u; size--) *to++ = *from++;
        for (; size >= BLOCK; size -= BLOCK, to += BLOCK, from += BLOCK) move_block(to, from);
        while (size--) *to++ = *from++;
    } else {
        to += size, from += size;
        for (; size && (uintptr_t)to % 4u; size--) *--to = *--from;
        for (; size >= BLOCK; size -= BLOCK) move_block(to -= BLOCK, from -= BLOCK);
        while (size--) *--to = *--from;
    }
    return target;
}

void *memcpy(void *target, const void *source, size_t size) { return memmove(target, source, size); }

void *memset(void *target, int byte, size_t size) {
    const uint32_t value = (uint8_t)byte * 0x01010101u;
    uint8_t *to = target;
    for (; size && (uintptr_t)to % 4u; size--) *to++ = (uint8_t)byte;
    for (; size >= 2 * BLOCK; size -= 2 * BLOCK, to += 2 * BLOCK) {
        word *out = (word *)(void *)to;
        out[0].value = out[1].value = out[2].value = out[3].value = value;
        out[4].value = out[5].value = out[6].value = out[7].value = value;
    }
    for (; size >= 4u; size -= 4u, to += 4) ((word *)(void *)to)->value = value;
    while (size--) *to++ = (uint8_t)byte;
    return target;
}

#ifdef __arm__
/* The Arm run-time ABI's names for them. The suffix is an alignment that the caller vouches for. */
#define ARM_NAMES(suffix)                                                                                              \
    void __aeabi_memcpy##suffix(void *to, const void *from, size_t size) { memmove(to, from, size); }                  \
    void __aeabi_memmove##suffix(void *to, const void *from, size_t size) { memmove(to, from, size); }                 \
    void __aeabi_memset##suffix(void *to, size_t size, int byte) { memset(to, byte, size); }                           \
    void __aeabi_memclr##suffix(void *to, size_t size) { memset(to, 0, size); }

ARM_NAMES()
ARM_NAMES(4)
ARM_NAMES(8)
#endif
